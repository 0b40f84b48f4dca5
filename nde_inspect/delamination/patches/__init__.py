"""Delamination anywhere in the frame, found against a healthy scan."""

from nde_inspect.delamination.patches.finding import Patches, find_patches
from nde_inspect.delamination.patches.frames import PatchError

__all__ = ["PatchError", "Patches", "find_patches"]
