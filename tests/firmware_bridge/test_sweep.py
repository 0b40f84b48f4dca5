import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from firmware_bridge.machine import Machine
from firmware_bridge.route import route
from firmware_bridge.sweep import place, plan_sweep

MACHINE = Machine(20, (200, 200), ((-199, -1), (-199, -1)), 1000, True, 1)
EDGE_SLOPE = 0.6  # of full scale for each mm, at the PZT's edge


def moves(rig):
    return sum(line.startswith("G53") for line in rig.commands)


@pytest.mark.parametrize("detector", ["pm101", "34401a", "firmata"])
def test_swept_points_are_where_they_should_be(bench, detector):
    b = bench(mode="sweep", detector=detector)
    error = b.error(b.scanner.scan())
    assert error.mean() < 0.006
    assert error.max() < 0.1 * EDGE_SLOPE
    assert moves(b.rig) == 2 * 5


def test_a_sweep_in_real_time(bench):
    b = bench(mode="sweep", size_mm=(14, 0.5), real_time=True)
    assert b.error(b.scanner.scan()).max() < 0.25 * EDGE_SLOPE


def test_the_detectors_lag_is_allowed_for(bench):
    b = bench(mode="sweep")
    b.rig.latency_s = 0.02
    assert b.error(b.scanner.scan()).max() > 0.2 * EDGE_SLOPE
    b.scanner.close()
    b.configure(detector={"latency_s": 0.02})
    assert b.error(b.scanner.scan()).max() < 0.1 * EDGE_SLOPE


@pytest.mark.parametrize(("pace", "swept"), [(1.005, True), (0.8, False)])
def test_a_stage_at_another_speed_is_followed_or_stepped(bench, pace, swept):
    b = bench(mode="sweep", size_mm=(110, 0.5))
    b.rig.grbl.pace = pace
    assert b.error(b.scanner.scan()).max() < 0.1 * EDGE_SLOPE
    assert (moves(b.rig) < 20) == swept


def test_points_missed_in_a_stall_are_read_again(bench):
    b = bench(mode="sweep")
    b.rig.at(30, lambda: setattr(b.rig.clock, "now_s", b.rig.clock.now_s + 0.1))
    assert b.error(b.scanner.scan()).max() < 0.1 * EDGE_SLOPE
    assert 10 < moves(b.rig) < 45


def test_status_is_polled_at_five_hertz_or_less(bench):
    b, times = bench(mode="sweep", size_mm=(60, 0.5)), []
    b.rig.grbl.probe = lambda: b.rig.grbl.carriage.moving and times.append(b.rig.clock())
    b.scanner.scan()
    assert len(times) > 20
    assert np.diff(times).min() >= 0.2


def test_the_run_up_stays_within_the_travel():
    sweep = plan_sweep(MACHINE, (-2, -50), (-100, -50), (0.5, 0.5), 0.01)
    assert sweep.start[0] <= -1 and sweep.speed_mm_s < 20
    assert plan_sweep(MACHINE, (-1, -50), (-100, -50), (0.5, 0.5), 0.01) is None


def test_nothing_is_placed_without_agreeing_reports():
    sweep = plan_sweep(MACHINE, (-100, -50), (-80, -50), (0.5, 0.5), 0.01)
    time_s, points_mm = np.arange(0, 1.2, 0.01), np.arange(2.0, 21)
    readings = np.column_stack([time_s, np.full_like(time_s, 0.01), 20 * time_s])
    assert place(sweep, readings, np.array([[0.2, 4], [0.4, 8]]), points_mm) == pytest.approx(points_mm)
    for reports in (np.empty((0, 2)), np.array([[0.2, 4], [0.4, 8.5]])):
        assert np.isnan(place(sweep, readings, reports, points_mm)).all()


def test_points_after_a_hesitation_are_not_placed():
    sweep = plan_sweep(MACHINE, (-100, -50), (-40, -50), (0.5, 0.5), 0.01)
    time_s, points_mm = np.arange(0, 3.2, 0.01), np.arange(2.0, 61)
    at_mm = 20 * time_s - 2 * (time_s > 2.7)
    readings = np.column_stack([time_s, np.full_like(time_s, 0.01), at_mm])
    values = place(sweep, readings, np.column_stack([time_s, at_mm])[20::20], points_mm)
    assert values[:48] == pytest.approx(points_mm[:48])
    assert np.isnan(values[52:]).all()


@given(arrays(bool, (12, 25)))
def test_a_route_visits_each_point_once(plan):
    visits = np.zeros(plan.shape, int)
    for run in route(plan):
        assert np.ptp(run.rows) == 0 or np.ptp(run.columns) == 0
        np.add.at(visits, (run.rows, run.columns), 1)
    assert np.array_equal(visits, plan)


def test_a_line_read_again_is_swept_the_same_way(bench):
    b = bench(mode="sweep")
    b.rig.latency_s = 0.02
    line = np.indices(b.settings.window.shape)[0] == 2
    first, second = (b.scanner.scan(line)[line] for _ in range(2))
    assert second == pytest.approx(first, rel=0.01)
