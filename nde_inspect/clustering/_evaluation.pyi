from collections.abc import Sequence
from enum import IntEnum

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._population import Population

class Update(IntEnum):
    KEEP = 0
    FUZZY = 1
    CRISP = 2

class Evaluator:
    def __init__(
        self, cloud: Cloud, objectives: Sequence[str], threads: int = 1, singletons: bool = True
    ) -> None: ...
    def evaluate(self, population: Population, update: Update) -> int: ...
    def converge(self, population: Population, most_steps: int, tolerance: float) -> None: ...
