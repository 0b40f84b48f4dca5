"""VMOGA and its relatives: arrays in, clusters out."""

from importlib import import_module
from typing import TYPE_CHECKING

from nde_inspect.clustering.options import CHOICES, DISTANCES, METHODS, OBJECTIVES, ClusteringError

if TYPE_CHECKING:
    from nde_inspect.clustering.images import segment
    from nde_inspect.clustering.result import Clustering, Solution
    from nde_inspect.clustering.tables import cluster

__all__ = [
    "CHOICES",
    "DISTANCES",
    "METHODS",
    "OBJECTIVES",
    "Clustering",
    "ClusteringError",
    "Solution",
    "cluster",
    "segment",
]

# These need NumPy and the extensions, which checking a method's name does not.
_MODULES = {"segment": "images", "cluster": "tables", "Clustering": "result", "Solution": "result"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        raise AttributeError(name)
