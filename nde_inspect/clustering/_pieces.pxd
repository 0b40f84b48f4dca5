ctypedef fused Label:
    int
    signed char


cdef int most_pieces(
    Label* labels, Py_ssize_t height, Py_ssize_t width, Py_ssize_t count, int* links
) noexcept nogil
