"""Replay on one core and on two, and what a run costs afterwards: resuming, amending and its report."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import yaml

from benchmarks.common import COMMAND, verdict
from firmware_bridge.virtual.optics import render
from firmware_bridge.virtual.scene import Scene

SCENE = Scene(seed=7003, margin_mm=(22, 6))


def seconds(cores: set[int], *arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run(
        [COMMAND, *map(str, arguments)],
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return time.perf_counter() - start


def time_series(count: int, folder: Path, one: set[int], two: set[int]) -> float:
    """Print a row of times, and return the gain from the second core."""
    scans, config, run = folder / "scans", folder / "coupon.yaml", folder / "run"
    scans.mkdir()
    config.write_text(yaml.safe_dump({"specimen": SCENE.specimen}))
    for index in range(count):
        scene = SCENE.grown(60 * index / count).remounted(index)
        cv2.imwrite(str(scans / f"N={100 * index}.tif"), render(scene))
    times_s = [
        seconds(one, "replay", scans, "--out", folder / "alone", "--config", config),
        seconds(two, "replay", scans, "--out", run, "--config", config),
        seconds(two, "replay", scans, "--out", run),
        seconds(two, "amend", run, "--config", config, "--why", "timing"),
        seconds(two, "report", run),
    ]
    print(f"{count:>10}" + "".join(f"{time_s:10.2f}" for time_s in times_s), flush=True)
    return times_s[0] / times_s[1]


def main() -> bool:
    cores = sorted(os.sched_getaffinity(0))
    print(
        "".join(
            f"{name:>10}" for name in ("scans", "1 core s", "2 cores s", "resume s", "amend s", "report s")
        )
    )
    for count in (10, 1000):
        with tempfile.TemporaryDirectory() as scratch:
            gain = time_series(count, Path(scratch), set(cores[:1]), set(cores[:2]))
    return verdict(f"1,000 scans replay {gain:.2f}× as fast on two cores; at least 1.7×", gain >= 1.7)


if __name__ == "__main__":
    raise SystemExit(not main())
