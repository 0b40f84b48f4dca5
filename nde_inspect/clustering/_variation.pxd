from nde_inspect.clustering._cloud cimport Cloud
from nde_inspect.clustering._population cimport Population


cpdef int scatter(Population population, Cloud cloud) noexcept nogil
cpdef int choose_mates(Population population, bint tournament) noexcept nogil
cpdef int resize(Population population, float sigma) noexcept nogil
cpdef int mutate(Population population, float progress, float concentration) noexcept nogil
