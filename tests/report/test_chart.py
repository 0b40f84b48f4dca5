import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nde_inspect.report.chart import HEIGHT, LEFT, TOP, Axis, Chart, axis_for


@given(st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=5), st.booleans())
def test_an_axis_holds_its_values_and_has_distinct_ticks(values, log):
    axis = axis_for("", values, log=log)
    assert ((axis.fraction(values) > 0) & (axis.fraction(values) < 1)).all()
    texts = [text for _, text in axis.ticks()]
    assert 2 <= len(texts) == len(set(texts)) <= 8


@pytest.mark.parametrize("y", [Axis("", 0, 25), Axis("", 25, 0), Axis("", 1, 1000, log=True)])
def test_a_point_lies_where_its_ticks_say(y):
    chart = Chart("", Axis("", 0, 200_000), y, height=HEIGHT)
    chart.tips([50_000], [10], [(1, "")])
    svg = str(chart.inline())
    across, down = map(float, re.search(r'cx="(.*?)" cy="(.*?)"', svg).groups())
    assert float(re.search(r'x="([\d.]+)"[^>]*>50k<', svg)[1]) == pytest.approx(LEFT + across, abs=0.1)
    assert float(re.search(r'y="([\d.]+)"[^>]*>10<', svg)[1]) == pytest.approx(TOP + down, abs=5)


def test_thinning_keeps_an_outlier():
    def drawn(y):
        chart = Chart("", Axis("", 0, 1), Axis("", 0, 1))
        chart.marks(np.linspace(0, 1, len(y)), y, "square", "blue", "")
        return str(chart.inline()).count("z")

    y = np.full(10_000, 0.5)
    plain = drawn(y)
    y[4321] = 0.9
    assert drawn(y) == plain + 1 < 400


def test_long_tick_labels_are_thinned():
    late = Chart("", axis_for("", [1_200_000_000, 1_200_120_000]), axis_for("", [0]))
    assert 2 <= late.inline().count("M</text>") <= 4
