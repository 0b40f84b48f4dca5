cdef int most_pieces(
    int* labels, Py_ssize_t height, Py_ssize_t width, Py_ssize_t count, int* links
) noexcept nogil
