"""SplitMix64. Only the thread that runs the generation loop draws, so a seed fixes the result."""

from libc.stdint cimport uint64_t


cdef inline uint64_t bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = state[0]
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    return mixed ^ (mixed >> 31)


cdef inline float uniform(uint64_t* state) noexcept nogil:
    """In [0, 1)."""
    return <int>(bits(state) >> 40) * <float>(1.0 / 16777216)


cdef inline Py_ssize_t below(uint64_t* state, Py_ssize_t count) noexcept nogil:
    return <Py_ssize_t>(((bits(state) >> 32) * <uint64_t>count) >> 32)
