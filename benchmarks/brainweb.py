"""Huang's two BrainWeb tables beside ours. Each of our figures is a median over ten seeds."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.common import DATA, verdict
from nde_inspect import segment
from nde_inspect.clustering.extraction import extract
from nde_inspect.clustering.metrics import adjusted_rand_index, score_mask

SEEDS = range(10)
PLANES = (10, 72, 108, 120, 140)
PUBLISHED_ARI = {
    "fcm": (0.509, 0.450, 0.557, 0.698, 0.591),
    "so": (0.661, 0.604, 0.719, 0.386, 0.627),
    "nsga2": (0.722, 0.727, 0.732, 0.761, 0.816),
    "nsga3": (0.786, 0.725, 0.791, 0.810, 0.886),
    "movga": (0.744, 0.664, 0.767, 0.758, 0.827),
    "vmoga": (0.801, 0.719, 0.808, 0.825, 0.893),
}
MATTER = {"grey": 2, "white": 3}
PUBLISHED_EXTRACTION = {  # accuracy, volume error
    72: {"grey": (0.959, 0.0315), "white": (0.978, 0.033)},
    80: {"grey": (0.970, 0.0468), "white": (0.971, 0.0385)},
    100: {"grey": (0.982, 0.0234), "white": (0.987, 0.0109)},
    108: {"grey": (0.985, 0.0053), "white": (0.977, 0.0321)},
    120: {"grey": (0.984, 0.0021), "white": (0.978, 0.0175)},
}
BRIGHTEST_TISSUE = 140  # white matter's level, of which BrainWeb states noise as a percentage


@cache
def read(kind: str, plane: int) -> NDArray[np.uint8]:
    return cv2.imread(str(DATA / "brainweb" / f"{kind}_z{plane:03}.png"), cv2.IMREAD_UNCHANGED)


def with_noise(plane: int, percent: float, seed: int) -> NDArray[np.float64]:
    clean = read("t1", plane)
    real, imaginary = np.random.default_rng([plane, seed]).normal(size=(2, *clean.shape))
    sigma = BRIGHTEST_TISSUE * percent / 100
    return np.hypot(clean + sigma * real, sigma * imaginary).round().clip(0, 255)


def median_ari(method: str, percent: float | None = None, **options: object) -> NDArray[np.float64]:
    def once(plane: int, seed: int) -> float:
        image = read("t1_noisy", plane) if percent is None else with_noise(plane, percent, seed)
        return adjusted_rand_index(read("truth", plane), segment(image, method, seed, **options).labels)

    return np.median([[once(plane, seed) for plane in PLANES] for seed in SEEDS], axis=0)


def print_ari() -> float:
    def row(name: str, values: NDArray[np.float64]) -> None:
        print(f"{name:34}" + "".join(f"{value:7.3f}" for value in (*values, np.mean(values))))

    print(f"{'ARI on plane':34}" + "".join(f"{plane:7}" for plane in PLANES) + "   mean")
    ours = {method: median_ari(method) for method in PUBLISHED_ARI}
    for method, published in PUBLISHED_ARI.items():
        row(f"{method}, published", np.array(published))
        row(f"{method}, ours", ours[method])
    row("vmoga, spatial=False", median_ari("vmoga", spatial=False))
    row("vmoga, spatial=False, choice='i'", median_ari("vmoga", spatial=False, choice="i"))
    for percent in (0, 1, 3, 5, 7, 9):
        row(f"vmoga, fresh noise of {percent} %", median_ari("vmoga", percent))
    return float(ours["vmoga"].mean())


def print_extraction() -> NDArray[np.float64]:
    print(f"\n{'Extraction':14}{'accuracy':>9}{'published':>10}{'volume error':>14}{'published':>10}")
    medians = []
    for plane, published in PUBLISHED_EXTRACTION.items():
        results = [segment(read("t1_noisy", plane), seed=seed) for seed in SEEDS]
        for name, code in MATTER.items():
            truth = read("truth", plane) == code
            # A user would click well inside the tissue.
            depth = cv2.distanceTransform(truth.astype(np.uint8), cv2.DIST_L2, 3)
            pixel = np.unravel_index(depth.argmax(), depth.shape)
            scores = [score_mask(truth, extract(found, pixel)) for found in results]
            accuracy, error = np.median([(score.accuracy, score.volume_error) for score in scores], axis=0)
            medians.append((accuracy, error))
            theirs = published[name]
            print(f"{plane:4} {name:9}{accuracy:9.3f}{theirs[0]:10.3f}{error:14.1%}{theirs[1]:10.1%}")
    means = np.mean(medians, axis=0)
    print(f"{'mean':14}{means[0]:9.3f}{means[1]:24.1%}")
    return means


def main() -> bool:
    if not (DATA / "brainweb").is_dir():
        print(f"skipped: no BrainWeb planes in {DATA}")
        return True
    ari = print_ari()
    accuracy, error = print_extraction()
    return all(
        [
            verdict("VMOGA's mean ARI is at least the published 0.809", ari >= 0.809),
            verdict(
                "extraction has accuracy ≥ 0.96 and volume error ≤ 5 %", accuracy >= 0.96 and error <= 0.05
            ),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
