import numpy as np
from numpy.typing import NDArray

class Cloud:
    values: NDArray[np.float32]
    weights: NDArray[np.float32]
    bounds: NDArray[np.float32]
    picture: NDArray[np.float32] | None
    rows: float
    spread: float
    grain: float
    def __init__(
        self,
        values: NDArray[np.float32],
        weights: NDArray[np.float64],
        zero: NDArray[np.float64],
        picture: NDArray[np.float32] | None = None,
        grain: float = 0,
    ) -> None: ...
    def count_distinct(self, most: int) -> int: ...
