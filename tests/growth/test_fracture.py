import numpy as np
import pytest

from nde_inspect.growth.fracture import FractureError, beam_theory, increments, paris_fit, values_near
from nde_inspect.growth.series import make_series

WIDTH_MM, OPENING_MM, STIFFNESS, DELTA_MM, EXPONENT = 25, 5, 2e6, 3, 4


def beam(cycles, uncertainty_mm=0.0):
    """An ideal DCB under displacement control whose crack obeys a Paris law, and its exact G in J/m²."""
    arm = 53 * (1 + cycles / 1000) ** (1 / (4 * EXPONENT + 1))
    load = OPENING_MM * STIFFNESS / arm**3
    exact = 1000 * load**2 / (2 * WIDTH_MM) * 3 * arm**2 / STIFFNESS  # P²/2b · dC/da
    length = make_series(cycles, arm - DELTA_MM, uncertainty_mm)
    return beam_theory(length, load, np.full(len(cycles), OPENING_MM), WIDTH_MM), exact


@pytest.mark.parametrize(
    "cycles", [np.geomspace(100, 1e6, 40), np.arange(9) * 20_000.0], ids=["fine", "coarse"]
)
def test_g_and_the_paris_law_of_an_ideal_beam(cycles):
    energy, exact = beam(cycles)
    assert energy.correction_mm == pytest.approx(DELTA_MM)
    assert energy.g_j_m2 == pytest.approx(exact)
    steps = increments(energy)
    paris = paris_fit(steps)
    assert paris.exponent == pytest.approx(EXPONENT, abs=0.02)
    assert paris.rate(steps.g_j_m2) == pytest.approx(steps.rates.rate, rel=0.02)


def test_the_fit_leaves_out_unresolved_increments_and_those_outside_the_range():
    cycles = np.array([0, 1, 1000, 3000, 10_000, 10_010, 30_000, 100_000, 300_000.0])
    steps = increments(beam(cycles, 0.2)[0], (0, 100_000))
    assert steps.fitted.tolist() == [False, True, True, True, False, True, True, False]


def test_a_dense_run_is_grouped_so_that_its_increments_are_resolved():
    assert paris_fit(increments(beam(np.arange(10_000) * 20.0, 0.1)[0])).exponent == pytest.approx(
        EXPONENT, rel=0.05
    )


def test_too_few_increments_give_no_fit():
    with pytest.raises(FractureError, match="needs 3 increments"):
        paris_fit(increments(beam(np.array([0, 1e4, 1e5]))[0]))


@pytest.mark.parametrize("load", [[50, 60, 70], [50, 50, 50]])
def test_a_compliance_that_does_not_rise_gives_no_g(load):
    with pytest.raises(FractureError, match="Check the columns"):
        beam_theory(make_series([0, 1, 2], [50, 60, 70]), np.array(load), np.ones(3), 25)


def test_loads_are_taken_only_from_a_nearby_cycle():
    found = values_near(
        np.array([0, 1000, 5000, 9000.0]), np.array([1, 990, 9000.0]), np.array([7, 6, np.nan])
    )
    np.testing.assert_array_equal(found, [7, 6, np.nan, np.nan])
