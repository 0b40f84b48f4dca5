"""Every clustering method's speed: on a table beside pymoo and scikit-fuzzy, and on a coupon's gauge."""

from collections.abc import Callable
from functools import partial

import numpy as np
import skfuzzy
from numpy.typing import NDArray
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions
from threadpoolctl import threadpool_limits

from benchmarks.common import best_seconds, verdict
from benchmarks.search import gauge
from nde_inspect import cluster, segment
from nde_inspect.clustering import METHODS

POPULATION, GENERATIONS, CLUSTERS = 100, 50, 10
FIXED_K = ("fcm", "so", "nsga2", "nsga3", "cuckoo")  # the others search K = 2…18, which is 10 on average
PEERS = {
    "vmoga": "NSGA-III",
    "nsga3": "NSGA-III",
    "nsga2": "NSGA-II",
    "movga": "NSGA-II",
    "adnsga2": "NSGA-II",
    "so": "GA",
    "cuckoo": "GA",
    "acde": "DE",
    "autojaya": "DE",
}


class Peer(Problem):
    """Jm and XB, or Jm alone: the least that any of our methods computes, by one matrix product."""

    def __init__(self, points: NDArray[np.float64], objectives: int) -> None:
        low, high = (np.tile(bound, CLUSTERS) for bound in (points.min(axis=0), points.max(axis=0)))
        super().__init__(n_var=len(low), n_obj=objectives, xl=low, xu=high)
        self.points = points.astype(np.float32)

    def _evaluate(self, genes: NDArray[np.float64], out: dict[str, object], **_: object) -> None:
        centres = genes.astype(np.float32).reshape(len(genes), CLUSTERS, -1)
        squares = -2 * centres @ self.points.T
        squares += (centres**2).sum(axis=2)[..., None] + (self.points**2).sum(axis=1)
        jm = (1 / (1 / np.maximum(squares, 1e-9)).sum(axis=1)).sum(axis=1)
        gaps = ((centres[:, :, None] - centres[:, None]) ** 2).sum(axis=3) + 1e9 * np.eye(CLUSTERS)
        out["F"] = np.c_[jm, jm / len(self.points) / gaps.min(axis=(1, 2))][:, : self.n_obj]


def pymoo_seconds(points: NDArray[np.float64]) -> dict[str, float]:
    directions = get_reference_directions("das-dennis", 2, n_partitions=POPULATION - 1)
    algorithms = {
        "NSGA-III": (NSGA3(directions, POPULATION, eliminate_duplicates=False), 2),
        "NSGA-II": (NSGA2(POPULATION, eliminate_duplicates=False), 2),
        "GA": (GA(POPULATION, eliminate_duplicates=False), 1),
        "DE": (DE(POPULATION), 1),
    }
    jobs = [
        partial(minimize, Peer(points, objectives), algorithm, ("n_gen", GENERATIONS), seed=0)
        for algorithm, objectives in algorithms.values()
    ]
    return dict(zip(algorithms, best_seconds(*jobs, repeats=2), strict=True))


def table(rows: int, features: int) -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    return random.normal(random.uniform(-6, 6, (6, features))[random.integers(6, size=rows)])


def main() -> bool:
    points, image = table(1000, 8), gauge()
    ratios = {}
    print(
        f"1000 × 8 table, {POPULATION} × {GENERATIONS} evaluations; gauge of 200 × 50 pixels, default options"
    )
    print(f"{'method':10}{'table, ms':>10}  {'peer':18}{'ms':>7}{'ratio':>7}{'gauge, ms':>11}")
    with threadpool_limits(1):
        peers = pymoo_seconds(points)
        for method in METHODS:
            on_table: Callable[[], object] = partial(
                cluster,
                points,
                method,
                clusters=CLUSTERS if method in FIXED_K else None,
                max_clusters=2 * CLUSTERS - 2,
                generations=GENERATIONS,
                early_stop=False,
            )
            ours, on_gauge = best_seconds(on_table, partial(segment, image, method, spatial=False), repeats=3)
            if method == "fcm":  # as many updates as each of our four starts takes
                peer = "scikit-fuzzy"
                (theirs,) = best_seconds(
                    partial(skfuzzy.cmeans, points.T, CLUSTERS, 2, 0, GENERATIONS, seed=0)
                )
            else:
                peer, theirs = f"pymoo {PEERS[method]}", peers[PEERS[method]]
            ratios[method] = theirs / ours
            print(
                f"{method:10}{ours * 1e3:10.1f}  {peer:18}{theirs * 1e3:7.0f}{theirs / ours:6.1f}×"
                f"{on_gauge * 1e3:11.1f}"
            )
    return all(
        [
            verdict("fcm is at least 5× as fast as scikit-fuzzy", ratios.pop("fcm") >= 5),
            verdict("every other method is at least 5× as fast as pymoo", min(ratios.values()) >= 5),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
