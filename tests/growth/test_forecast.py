import math
import re
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.forecast import SLOWING, aluminium, score, synthetic
from nde_inspect.growth.forecast import forecast
from nde_inspect.growth.series import make_series

CYCLES = np.linspace(0, 100_000, 11)


@pytest.mark.parametrize(
    "law",
    [
        lambda n: n / 1e4,
        lambda n: np.sqrt(n / 1e3),
        lambda n: (1 + n / 1e3) ** 0.1 * 9,
        lambda n: 3 / (1 - n / 2e5),
        lambda n: (n / 5e4) ** 2,
    ],
    ids=["steady", "square root", "displacement control", "load control", "square"],
)
def test_analytic_curves(law):
    result = forecast(make_series(CYCLES, law(CYCLES), 0.01), law(150_000))
    assert result.outlook == "expected"
    assert result.cycle == pytest.approx(150_000, rel=0.02)
    assert 130_000 < result.low < 150_000 < result.high < 175_000


@pytest.mark.parametrize("whole", [math.floor, round])
def test_aluminium(data, whole):
    error, covered = score(aluminium(), whole).T
    assert np.median(error) <= 0.05
    assert 0.80 <= covered.mean() <= 0.98


def test_slowing_curves_with_noise():
    error, covered = np.vstack(
        [score(islice(synthetic(law, 20, 0.04, seed=7), 15)) for law in SLOWING.values()]
    ).T
    assert np.median(error) <= 0.05
    assert covered.mean() >= 0.80


def test_growth_that_comes_to_rest_may_never_get_there():
    result = forecast(make_series(CYCLES, 5 * (1 - np.exp(-CYCLES / 2e4)), 0.05), 8)
    assert (result.outlook, result.cycle, result.high) == ("unlikely", None, None)
    assert "may never be reached" in result.message


def test_says_when_it_cannot_tell():
    assert forecast(make_series([0, 1, 2], [0, 1, 2]), 5).outlook == "unknown"
    noise = np.random.default_rng(0).normal(2, 0.05, len(CYCLES))
    assert forecast(make_series(CYCLES, noise, 0.1), 5).outlook == "unknown"


def test_a_limit_already_passed():
    result = forecast(make_series(CYCLES, CYCLES / 1e4), 4.5)
    assert (result.outlook, result.cycle) == ("reached", 50_000)


def test_a_late_onset_is_forecast_from_the_growth_since():
    cycles = np.arange(10_000) * 100
    area = np.maximum(cycles - 600_000, 0) / 1e5 + np.random.default_rng(0).normal(0, 0.05, len(cycles))
    result = forecast(make_series(cycles, area, 0.1), 6)
    assert result.low < 1_200_000 < result.high < 1_300_000
    assert re.search(r"Only the growth since cycle [5-9]\d\d,\d+ is fitted", result.message)


def test_a_limit_close_at_hand_is_not_rounded_into_the_past():
    cycles = np.linspace(0, 1_003_000, 11)
    result = forecast(make_series(cycles, cycles / 1e5, 0.001), 10.04)
    low, high = (int(text.replace(",", "")) for text in re.findall(r"\d[\d,]{4,}", result.message))
    assert 1_003_000 <= low < 1_004_000 < high < 1_006_000


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(st.tuples(st.integers(0, 10**8), st.floats(0, 20), st.floats(0, 0.5)), max_size=12),
    st.floats(0.1, 40),
)
def test_any_series_gives_an_ordered_answer(points, limit):
    series = make_series(*np.array(points, float).reshape(-1, 3).T)
    result = forecast(series, limit)
    if result.band is not None:
        low, cycle, high = (np.inf if n is None else n for n in (result.low, result.cycle, result.high))
        assert series.cycles[-1] <= low <= cycle <= high
        assert np.isfinite(result.band).all()
    else:
        assert result.outlook in ("reached", "unknown")
