"""The whole VMOGA search beside its quickest peers, on one thread."""

from collections.abc import Callable

import cv2
import numba
import numpy as np
import pygmo
from numpy.typing import NDArray

from benchmarks.common import best_seconds, verdict
from nde_inspect import segment
from nde_inspect.clustering.data import condense, standardise

POPULATION, GENERATIONS, MOST_CLUSTERS = 100, 200, 30
PEER_CLUSTERS, PEER_OBJECTIVES, PEER_DIVISIONS = 10, 6, 3


def gauge(seed: int = 0) -> NDArray[np.float32]:
    """200 × 50 pixels of a coupon: a delamination, dark cut edges, uneven light and noise."""
    down, along = np.mgrid[:50, :200]
    damaged = (along < 70 + 4 * np.sin(down / 16)) | (down < 3) | (down > 46)
    levels = cv2.GaussianBlur(np.where(damaged, 80.0, 170.0), (0, 0), 1) * (0.9 + along / 1000)
    return np.random.default_rng(seed).normal(levels, 8).round().astype(np.float32)


@numba.njit(fastmath=True, error_model="numpy")
def histogram_fitness(
    genes: NDArray[np.float64], levels: NDArray[np.float32], weights: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Jm, XB, 1/FSep, DB, 1/H and K. It makes no c-means update and counts no pieces; VMOGA does both."""
    centres = np.sort(genes).astype(np.float32)
    count, tiny = len(centres), np.float32(1e-12)
    pull = np.zeros(len(levels), np.float32)
    for centre in centres:
        for j in range(len(levels)):
            pull[j] += np.float32(1) / ((levels[j] - centre) ** 2 + tiny)
    mass, deviation, jm, own = np.zeros(count), np.zeros(count), 0.0, 0
    for j in range(len(levels)):
        while own + 1 < count and 2 * levels[j] > centres[own] + centres[own + 1]:
            own += 1
        jm += weights[j] / pull[j]
        mass[own] += weights[j]
        deviation[own] += weights[j] * (levels[j] - centres[own]) ** 2
    scatter = deviation / (mass + tiny)
    separation = overlap = nearest = 0.0
    for i in range(count):
        total = worst = 0.0
        for k in range(count):
            if k != i:
                inverse = 1 / ((centres[i] - centres[k]) ** 2 + tiny)
                total += inverse
                worst = max(worst, (scatter[i] + scatter[k]) * inverse)
                nearest = max(nearest, inverse)
        separation += 1 / total
        overlap += worst
    used = np.count_nonzero(mass)
    return np.array([jm, jm * nearest, 1 / separation, overlap / count, 1 / used, used])


class PygmoProblem:
    """On the same weighted levels that VMOGA searches."""

    def __init__(self, image: NDArray[np.float32]) -> None:
        cloud = condense(standardise(image[..., None]), image.size, 0)
        self.levels, self.weights = cloud.values[:, 0].copy(), cloud.weights

    def fitness(self, genes: NDArray[np.float64]) -> NDArray[np.float64]:
        return histogram_fitness(genes, self.levels, self.weights)

    def get_bounds(self) -> tuple[list[float], list[float]]:
        return [self.levels[0]] * PEER_CLUSTERS, [self.levels[-1]] * PEER_CLUSTERS

    def get_nobj(self) -> int:
        return PEER_OBJECTIVES


def searches(image: NDArray[np.float32]) -> dict[str, Callable[[], object]]:
    def vmoga() -> None:
        found = segment(
            image,
            spatial=False,
            population=POPULATION,
            generations=GENERATIONS,
            max_clusters=MOST_CLUSTERS,
            threads=1,
            early_stop=False,
        )
        assert found.evaluations == POPULATION * GENERATIONS and "conn" in found.front[0].scores

    def nsga3() -> None:
        algorithm = pygmo.algorithm(pygmo.nsga3(gen=GENERATIONS - 1, divisions=PEER_DIVISIONS, seed=0))
        algorithm.evolve(pygmo.population(PygmoProblem(image), POPULATION, seed=0))

    def kmeans() -> None:
        cv2.setRNGSeed(0)
        stop = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 100, 0.01)
        for clusters in range(2, MOST_CLUSTERS + 1):
            cv2.kmeans(image.reshape(-1, 1), clusters, None, stop, 1, cv2.KMEANS_PP_CENTERS)

    return {"VMOGA": vmoga, "pygmo NSGA-III": nsga3, "cv2.kmeans, K = 2…30": kmeans}


def main() -> bool:
    random = np.random.default_rng(1)
    bands = random.normal(np.arange(200) // 40 * 40 + 40, 5, (50, 200)).astype(np.float32)
    images = {"coupon": gauge(), "five bands": bands, "pure noise": random.random((50, 200), np.float32)}
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        seconds = {name: best_seconds(*searches(image).values(), repeats=9) for name, image in images.items()}
    finally:
        cv2.setNumThreads(threads)
    print(f"200 × 50 pixels, {POPULATION} × {GENERATIONS} evaluations, one thread")
    print(f"{'':24}" + "".join(f"{name:>19}" for name in images))
    for row, name in enumerate(searches(bands)):
        cells = (f"{times[row] * 1e3:9.1f} ms{times[row] / times[0]:6.1f}×" for times in seconds.values())
        print(f"{name:24}" + "".join(cells))
    ours, nsga3, kmeans = seconds["coupon"]
    return all(
        [
            verdict("the search is at least 10× as fast as pygmo", nsga3 >= 10 * ours),
            verdict("the search is at least 5× as fast as the k-means sweep", kmeans >= 5 * ours),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
