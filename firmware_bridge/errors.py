"""What can go wrong with the rig."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class RigError(Exception):
    """A device fault. The message names the device, the cause and what to do; another try may succeed."""

    pixels: NDArray[np.float32] | None = None  # what a voided scan had read, NaN elsewhere


class SetupError(RigError):
    """The settings do not fit the devices, so trying again cannot help."""


class Aborted(RigError):
    """The caller asked to stop."""

    def __init__(self) -> None:
        super().__init__("stopped on request")
