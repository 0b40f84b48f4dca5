"""What `segment` and `cluster` return."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, slots=True)
class Solution:
    """One member of the Pareto set, in the data's units."""

    centres: NDArray[np.float64]  # (K, d), in ascending order
    scores: dict[str, float]  # by objective


@dataclass(frozen=True, eq=False)
class Clustering:
    labels: NDArray[np.int32]  # indices into `centres`; -1 for a pixel that was not read
    centres: NDArray[np.float64]  # (K, d), in ascending order
    front: tuple[Solution, ...] = field(repr=False)  # by K
    chosen: int  # the member of `front` that is the answer
    evaluations: int
