import numpy as np
from numpy.typing import NDArray

def label_nearest(values: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.int32]: ...
def label_refined(
    values: NDArray[np.float32], centres: NDArray[np.float32], neighbourhood: int
) -> NDArray[np.int32]: ...
