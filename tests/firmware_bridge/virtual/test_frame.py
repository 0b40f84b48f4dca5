import csv

import numpy as np
import pytest

from firmware_bridge.virtual import frame as load
from firmware_bridge.virtual.scene import Scene


@pytest.fixture
def frame(tmp_path):
    return load.LoadFrame(tmp_path / "export.csv", Scene(), 1000, 2500, 0, handshake=True)


def test_each_done_runs_one_block(frame):
    for cycle in (1000, 2000, 2500, 2500):
        assert frame.holding and not frame.finished
        frame.set_done(True)
        assert not frame.holding
        frame.set_done(False)
        frame.tick()
        assert frame.cycle == cycle
    assert frame.finished and frame.releases == [0, 1000, 2000, 2500]


def test_a_stale_done_skips_holds(frame):
    frame.set_done(True)
    frame.tick()
    assert frame.releases == [0, 1000]


def test_the_export_obeys_beam_theory_and_the_paris_law(frame):
    frame.run_to(160_000)
    with frame.export.open(newline="") as file:
        rows = list(csv.DictReader(file))[100::100]
    columns = load.CYCLE_COLUMN, load.LOAD_COLUMN, load.OPENING_COLUMN
    cycles, load_n, opening_mm = (np.array([float(row[name]) for row in rows]) for name in columns)
    crack_mm = load.INSERT_FROM_LOAD_LINE_MM + np.array([frame.area_cm2(n) * 4 for n in cycles])
    slope, intercept = np.polyfit(crack_mm, (opening_mm / load_n) ** (1 / 3), 1)
    assert intercept / slope == pytest.approx(load.ROOT_CORRECTION_MM, abs=0.01)
    energy = load_n * opening_mm / (crack_mm + intercept / slope)
    rates = np.gradient(crack_mm, cycles)
    exponent = np.polyfit(np.log(energy[3:-1]), np.log(rates[3:-1]), 1)[0]
    assert exponent == pytest.approx(load.PARIS_EXPONENT, rel=0.02)
