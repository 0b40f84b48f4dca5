"""Every method on the labelled tables, min-max scaled and not told K: medians over ten seeds."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import DATA, verdict
from nde_inspect import cluster
from nde_inspect.clustering import METHODS
from nde_inspect.clustering.metrics import adjusted_rand_index

SEEDS = range(10)


def read(path: Path) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
    points = cells[:, :-1].astype(float)
    return (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300), cells[:, -1]


def median_result(path: Path, method: str, told: bool = False) -> tuple[float, int]:
    """The ARI and K."""
    points, truth = read(path)
    results = [cluster(points, method, seed, clusters=len(set(truth)) if told else None) for seed in SEEDS]
    ari = np.median([adjusted_rand_index(truth, result.labels) for result in results])
    return float(ari), sorted(len(result.centres) for result in results)[len(results) // 2]


def main() -> bool:
    paths = sorted((DATA / "clustering").glob("*.csv"))
    if not paths:
        print(f"skipped: no labelled tables in {DATA}")
        return True
    print(
        "ARI (K). The last row has each table's true K, which the ADNSGA2 paper claims to find in all of its."
    )
    print(f"{'':12}" + "".join(f"{path.stem[:9]:>10}" for path in paths) + "   mean")
    found, means = {}, {}
    for name in (*METHODS, "fcm, told K"):
        told = name not in METHODS
        found[name] = {path.stem: median_result(path, "fcm" if told else name, told) for path in paths}
        means[name] = np.mean([ari for ari, _ in found[name].values()])
        print(f"{name:12}" + "".join(f"{f'{a:.2f} ({k})':>10}" for a, k in found[name].values()), end="")
        print(f"{means[name]:7.3f}")
    squares = {found[method][name][1] for method in ("vmoga", "adnsga2") for name in ("square1", "square4")}
    return all(
        [
            verdict("vmoga and adnsga2 find K = 4 on square1 and square4", squares == {4}),
            verdict("vmoga's mean ARI is at least 0.50", means["vmoga"] >= 0.5),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
