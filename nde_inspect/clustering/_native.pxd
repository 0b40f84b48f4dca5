"""Buffers and small arithmetic, shared by all the compiled steps."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer


cdef extern from "_native.h":
    ctypedef void cloned_void
    ctypedef float* Floats  # overlaps no other argument, so that loops over it vectorise
    ctypedef int* Ints

cdef enum:
    LANES = 16  # sums run in this many lanes on every CPU, so their rounding is the same everywhere
    BLOCK = 128  # points handled at a time; their distances to all centres stay in the nearest cache
    MOST = 64  # clusters


cdef inline void* address(object array, char kind) except NULL:
    """The start of a C-ordered array whose type code is `kind`. The caller keeps it alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef void* start = view.buf
    cdef bint fits = view.format[0] == kind
    PyBuffer_Release(&view)
    if not fits:
        raise TypeError(f"expected an array of type {chr(kind)!r}, not {array.dtype}")
    return start


cdef inline void* reserve(list owner, Py_ssize_t count) except NULL:
    """Room for `count` zeroed floats or ints, on a cache line, that lives as long as `owner`."""
    cdef bytearray room = bytearray(4 * count + 64)
    owner.append(room)
    return <void*>((<size_t><char*>room + 63) & ~<size_t>63)


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline float lesser(float a, float b) noexcept nogil:
    return a if a < b else b


cdef inline float greater(float a, float b) noexcept nogil:
    return a if a > b else b


cdef inline void order_by(Floats keys, Py_ssize_t count, Ints order) noexcept nogil:
    """A stable argsort. Counting the smaller keys has no branch to mispredict, so it wins on short lists.

    `keys` and `order` have room for `count` rounded up to 2 × LANES; the spare keys must be readable.
    """
    cdef int[2 * LANES] places
    cdef Py_ssize_t group, start, i, j
    cdef int tie
    cdef float key
    for group in range((count + 2 * LANES - 1) // (2 * LANES)):
        start = group * 2 * LANES
        for j in range(2 * LANES):
            places[j] = 0
        for i in range(count):
            key = keys[i]
            tie = <int>(i - start)
            for j in range(2 * LANES):
                places[j] += (key < keys[start + j]) | ((key == keys[start + j]) & (tie < <int>j))
        for j in range(min(2 * LANES, count - start)):
            order[places[j]] = <int>(start + j)
