"""What the benchmarks share."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"  # optional reference data
COMMAND = str(Path(sys.executable).with_name("nde-inspect"))


def best_seconds(*jobs: Callable[[], object], repeats: int = 5) -> list[float]:
    """Each job's least wall time. The jobs take turns, so that a busy moment favours none of them."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def verdict(target: str, holds: bool) -> bool:
    print(f"{'holds ' if holds else 'MISSED'}  {target}")
    return holds
