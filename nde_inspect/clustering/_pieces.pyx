"""The 4-connected pieces of a label image."""

from nde_inspect.clustering._native cimport BLOCK, MOST, address, reserve

import numpy as np


cdef inline int find_root(int* links, int node) noexcept nogil:
    while links[node] != node:
        links[node] = links[links[node]]
        node = links[node]
    return node


cdef int most_pieces(
    Label* labels, Py_ssize_t height, Py_ssize_t width, Py_ssize_t count, int* links
) noexcept nogil:
    """The most pieces that any one of `count` labels falls into. The label -1 is no cluster.

    Leaves in `links` a forest with one tree for each piece.
    """
    cdef int[MOST + 1] pieces
    cdef int label, run, above, most = 0
    cdef Py_ssize_t row, column, pixel, k
    cdef bint continues
    for k in range(MOST + 1):
        pieces[k] = 0
    for row in range(height):
        run = 0
        for column in range(width):
            pixel = row * width + column
            label = labels[pixel]
            continues = (column > 0) & (labels[pixel - (column > 0)] == label)
            run = run if continues else <int>pixel
            links[pixel] = run
            pieces[label + 1] += not continues
            # Two runs need joining only at the first pixel where they touch.
            if row and (labels[pixel - width] == label) & (
                (not continues) | (labels[pixel - width - continues] != label)
            ):
                above, run = find_root(links, <int>(pixel - width)), find_root(links, run)
                pieces[label + 1] -= above != run
                links[max(run, above)] = min(run, above)  # so that every link points backwards
                run = min(run, above)
    for k in range(count):
        most = max(most, pieces[k + 1])
    return most


def number_pieces(labels):
    """labels (height, width) from -1 to MOST - 1 → each pixel's piece, numbered from 0."""
    if labels.min() < -1 or labels.max() >= MOST:
        raise ValueError(f"labels must lie between -1 and {MOST - 1}")
    labels = np.ascontiguousarray(labels, np.int8)
    pieces = np.empty(labels.shape, np.int32)
    cdef signed char* given = <signed char*>address(labels, b"b")
    cdef int* links = <int*>address(pieces, b"i")
    cdef Py_ssize_t height = labels.shape[0], width = labels.shape[1], pixel
    cdef int count = 0
    with nogil:
        most_pieces(given, height, width, 0, links)
        for pixel in range(height * width):
            if links[pixel] == pixel:
                links[pixel] = count
                count += 1
            else:
                links[pixel] = links[links[pixel]]
    return pieces


def average_pieces(pieces, values):
    """pieces (...) as `number_pieces` gives them, values (..., dims) float32 → the means (pieces, dims)."""
    if values.shape[:-1] != pieces.shape:
        raise ValueError("each pixel needs one row of values")
    values = np.ascontiguousarray(values)
    cdef Py_ssize_t pixel, dim, total = pieces.size, dims = values.shape[-1]
    sums = np.zeros((pieces.max() + 1, dims + 1))
    cdef int* piece = <int*>address(pieces, b"i")
    cdef float* rows = <float*>address(values, b"f")
    cdef double* out = <double*>address(sums, b"d")
    with nogil:
        for pixel in range(total):
            for dim in range(dims):
                out[piece[pixel] * (dims + 1) + dim] += rows[pixel * dims + dim]
            out[piece[pixel] * (dims + 1) + dims] += 1
    return (sums[:, :dims] / np.maximum(sums[:, dims:], 1)).astype(np.float32)


cdef struct Link:  # a pixel's piece merges into `parent`'s once levels up to `level` are let in
    int parent
    int level


cdef inline void join(Link* links, int a, int b, int level, int* merges) noexcept nogil:
    """Add an edge to a minimum spanning forest, keeping count of the forest's edges by level."""
    cdef Link displaced
    while level < BLOCK:
        while links[a].level <= level:
            a = links[a].parent
        while links[b].level <= level:
            b = links[b].parent
        if a == b:
            return
        # A scrambled but fixed precedence keeps the trees shallow.
        if <unsigned int>a * 2654435761U < <unsigned int>b * 2654435761U:
            a, b = b, a
        displaced = links[a]
        links[a].parent, links[a].level = b, level
        merges[level] += 1
        merges[displaced.level] -= 1
        a, level = displaced.parent, displaced.level


def tabulate_pieces(levels):
    """table[low, high]: the pieces formed by the pixels whose level is in low..high.

    levels: (height, width) int32, below BLOCK; -1 for a pixel that belongs to nothing.
    Pieces are pixels less the edges of a spanning forest. Levels are let in from the top down, and one
    forest that is minimal by each edge's higher level serves for every `high` at once.
    """
    cdef Py_ssize_t width = levels.shape[1] + 2
    framed = np.full((levels.shape[0] + 2, width), -1, np.int32)  # so that every pixel has neighbours
    framed[1:-1, 1:-1] = levels
    order = np.argsort(framed.astype(np.int8), axis=None, kind="stable").astype(np.int32)
    table = np.zeros((BLOCK, BLOCK), np.int32)
    room = []
    cdef int* level = <int*>address(framed, b"i")
    cdef int* pixels = <int*>address(order, b"i")
    cdef int* counts = <int*>address(table, b"i")
    cdef Link* links = <Link*>reserve(room, 2 * framed.size)
    cdef int* waiting = <int*>reserve(room, 4 * framed.size)  # the two ends of each edge at one level
    cdef int* merges = <int*>reserve(room, BLOCK + 1)
    cdef int* areas = <int*>reserve(room, BLOCK)
    cdef int[5] steps = [-1, -width, 1, width, -1]  # round a pixel, and back to the start
    cdef int[5] edges  # their levels; BLOCK for one that is not let in yet
    cdef int low, high, pixel, other, corner, side, pieces, highest, needless
    cdef Py_ssize_t i, listed, remaining = framed.size
    with nogil:
        for pixel in range(remaining):
            links[pixel].level = BLOCK
        for low in range(BLOCK - 1, -1, -1):
            listed = 0
            while level[pixels[remaining - 1]] == low:
                remaining -= 1
                pixel = pixels[remaining]
                areas[low] += 1
                for side in range(5):  # within one level, the pixel further on is let in first
                    other = level[pixel + steps[side]]
                    edges[side] = other if other >= low + (steps[side] < 0) else BLOCK
                needless = 0
                for side in range(4):  # no minimal forest needs the highest edge round a 2 × 2 square
                    corner = level[pixel + steps[side] + steps[side + 1]]
                    highest = side if edges[side] > edges[side + 1] - (side == 3) else (side + 1) & 3
                    needless |= ((low < corner) & (corner <= edges[highest])) << highest
                for side in range(4):  # listed first, because a branch on each is slow
                    waiting[2 * listed], waiting[2 * listed + 1] = pixel, pixel + steps[side]
                    listed += (edges[side] < BLOCK) & ~(needless >> side)
            for i in range(listed):
                join(links, waiting[2 * i], waiting[2 * i + 1], level[waiting[2 * i + 1]], merges)
            pieces = 0
            for high in range(low, BLOCK):
                pieces += areas[high] - merges[high]
                counts[low * BLOCK + high] = pieces
    return table
