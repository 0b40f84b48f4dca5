"""Buffers and small arithmetic, shared by all the compiled steps."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer


cdef extern from "_native.h":
    ctypedef void cloned_void
    ctypedef float* Floats  # overlaps no other argument, so that loops over it vectorise
    ctypedef int* Ints

cdef enum:
    LANES = 16  # sums run in this many lanes on every CPU, so their rounding is the same everywhere
    BLOCK = 128  # points handled at a time; their distances to all centres stay in the nearest cache
    TILE = 32  # dimensions of a block that fit there too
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


cdef inline float square(float value) noexcept nogil:
    return value * value


cdef union Bits:
    float real
    int whole


cdef inline int to_bits(float value) noexcept nogil:
    cdef Bits bits
    bits.real = value
    return bits.whole


cdef inline float from_bits(int value) noexcept nogil:
    cdef Bits bits
    bits.whole = value
    return bits.real


cdef inline int is_below(float value, int bound) noexcept nogil:
    """Whether a float that is not negative has bits below `bound`. Such floats order as their bits do."""
    return <unsigned int>(to_bits(value) - bound) >> 31


cdef inline void order_by(Floats keys, Py_ssize_t count, Ints order) noexcept nogil:
    """A stable argsort of keys ≥ 0. Counting the smaller keys has no branch, so it wins on short lists.

    `keys` and `order` have room for `count` rounded up to 2 × LANES; the spare keys must be ≥ 0 too.
    """
    cdef int[2 * LANES] places, own
    cdef Py_ssize_t group, start, end, i, j
    for group in range((count + 2 * LANES - 1) // (2 * LANES)):
        start, end = group * 2 * LANES, min((group + 1) * 2 * LANES, count)
        for j in range(2 * LANES):
            places[j], own[j] = 0, to_bits(keys[start + j])
        for i in range(start):
            for j in range(2 * LANES):
                places[j] += is_below(keys[i], own[j] + 1)
        for i in range(start, end):
            for j in range(2 * LANES):
                places[j] += is_below(keys[i], own[j] + (<int>(i - start) < <int>j))
        for i in range(end, count):
            for j in range(2 * LANES):
                places[j] += is_below(keys[i], own[j])
        for j in range(end - start):
            order[places[j]] = <int>(start + j)
