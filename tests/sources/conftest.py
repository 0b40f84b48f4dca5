import numpy as np
import pytest


@pytest.fixture(scope="session")
def readings():
    """A small scan in volts: a bright surround, a coupon, and a dark end. Rounded, so text is exact."""
    pixels = np.full((24, 40), 9.0)
    pixels[4:20] = 5.0
    pixels[4:20, :15] = 2.0
    pixels = np.round(pixels + np.random.default_rng(0).normal(0, 0.2, pixels.shape), 3)
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def as_text():
    def write(rows, delimiter=",", decimal=".", end="\n"):
        def cell(value):
            return value if isinstance(value, str) else f"{value:g}".replace(".", decimal)

        return "".join(delimiter.join(map(cell, row)) + end for row in rows)

    return write


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()
