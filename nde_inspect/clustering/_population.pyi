from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class Population:
    size: int
    dims: int
    objectives: int
    capacity: int
    evaluations: int
    parents: int
    fewest: int
    most: int
    centres: NDArray[np.float32]
    lengths: NDArray[np.int32]
    costs: NDArray[np.float32]
    deviations: NDArray[np.float32]
    standing: NDArray[np.float32]
    mates: NDArray[np.int32]
    bounds: NDArray[np.float32]
    def __init__(
        self, size: int, fewest: int, most: int, bounds: NDArray[np.float32], objectives: int, seed: int
    ) -> None: ...
    def adopt(self, solutions: Sequence[NDArray[np.float32]]) -> None: ...
    def express(self, chromosomes: NDArray[np.float32]) -> None: ...
    def settled(self) -> bool: ...
