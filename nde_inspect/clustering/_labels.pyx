"""Labelling every row or pixel, once the centres are chosen."""

from libc.string cimport memcpy

from nde_inspect.clustering._blocks cimport assign, off_centre
from nde_inspect.clustering._native cimport BLOCK, MOST, address, cloned_void, reserve

import numpy as np


cdef cloned_void label_rows(
    float* rows, Py_ssize_t total, Py_ssize_t dims, float* centres, Py_ssize_t count, float* block, int* out
) noexcept nogil:
    cdef int[BLOCK] labels
    cdef Py_ssize_t size, j, dim
    while total > 0:
        size = min(total, BLOCK)
        for dim in range(dims):
            for j in range(size):
                block[dim * BLOCK + j] = rows[j * dims + dim]
        assign(block, centres, count, dims, labels)
        memcpy(out, labels, size * sizeof(int))
        rows, out, total = rows + size * dims, out + size, total - size


def label_nearest(values, centres):
    """values (..., dims) and centres (K, dims), float32 → the nearest centre as int32 (...), -1 at NaN."""
    labels = np.empty(values.shape[:-1], np.int32)
    room = []
    cdef Py_ssize_t total = labels.size, dims = values.shape[-1], count = len(centres)
    cdef float* rows = <float*>address(values, b"f")
    cdef float* places = <float*>address(centres, b"f")
    cdef float* block = <float*>reserve(room, dims * BLOCK)
    cdef int* out = <int*>address(labels, b"i")
    with nogil:
        label_rows(rows, total, dims, places, count, block, out)
    return labels


def label_refined(values, centres, Py_ssize_t neighbourhood):
    """Label an image (height, width, dims) by refined membership.

    That is membership times the number of pixels in the square around whose nearest centre is the same.
    """
    refined = label_nearest(values, centres)
    nearest = refined.astype(np.int8)
    cdef Py_ssize_t height = values.shape[0], width = values.shape[1], dims = values.shape[2]
    cdef Py_ssize_t count = len(centres), reach = neighbourhood // 2, y, x, row, k, dim, pixel
    cdef float* pixels = <float*>address(values, b"f")
    cdef float* places = <float*>address(centres, b"f")
    cdef signed char* crisp = <signed char*>address(nearest, b"b")
    cdef int* out = <int*>address(refined, b"i")
    cdef int[MOST + 1] votes  # by label + 1, in a window that slides along the row
    cdef float best, square, step
    with nogil:
        for y in range(height):
            for k in range(count + 1):
                votes[k] = 0
            for x in range(-reach, width):
                for row in range(max(y - reach, 0), min(y + reach + 1, height)):
                    if x + reach < width:
                        votes[crisp[row * width + x + reach] + 1] += 1
                    if x > reach:
                        votes[crisp[row * width + x - reach - 1] + 1] -= 1
                pixel = y * width + x
                # A label that is both nearest and in the majority cannot lose.
                if x < 0 or crisp[pixel] < 0 or 2 * votes[crisp[pixel] + 1] > neighbourhood * neighbourhood:
                    continue
                best = 0
                for k in range(count):
                    square = 0
                    for dim in range(dims):
                        step = pixels[pixel * dims + dim] - places[k * dims + dim]
                        square += step * step
                    if votes[k + 1] / off_centre(square) > best:
                        best, out[pixel] = votes[k + 1] / off_centre(square), <int>k
    return refined
