"""Bench time, and a carriage that accelerates, cruises and brakes in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Axes = tuple[float, ...]


class BenchClock:
    """The time that a real bench would have taken. The devices move it on instead of waiting."""

    def __init__(self) -> None:
        self.now_s = 0.0

    def __call__(self) -> float:
        return self.now_s


@dataclass(frozen=True)
class Move:
    start: Axes
    end: Axes
    begins_s: float
    ends_s: float
    length_mm: float
    peak_mm_s: float
    acceleration_mm_s2: float

    def at(self, time_s: float) -> tuple[Axes, float]:
        """Position and speed."""
        since_s, until_s = max(time_s - self.begins_s, 0), max(self.ends_s - time_s, 0)
        rate = self.acceleration_mm_s2
        speed = min(self.peak_mm_s, rate * since_s, rate * until_s)
        ramp_mm = speed**2 / (2 * rate)
        gone_mm = (
            speed * since_s - ramp_mm if since_s < until_s else self.length_mm - speed * until_s + ramp_mm
        )
        share = gone_mm / self.length_mm
        return tuple(a + (b - a) * share for a, b in zip(self.start, self.end, strict=True)), speed


class Carriage:
    """It comes to rest between moves, where Grbl would blend them; a scanner queues one at a time."""

    def __init__(self, clock: BenchClock) -> None:
        self.target: Axes = (0.0, 0.0, 0.0)
        self._clock = clock
        self._moves: list[Move] = []

    @property
    def rests_at_s(self) -> float:
        return max(self._moves[-1].ends_s, self._clock.now_s) if self._moves else self._clock.now_s

    @property
    def moving(self) -> bool:
        return bool(self._moves) and self._moves[-1].ends_s > self._clock.now_s

    def go(
        self, target: Axes, feed_mm_s: float, rates_mm_s: Sequence[float], accelerations: Sequence[float]
    ) -> None:
        """No axis exceeds its own rate or acceleration."""
        if length_mm := math.dist(self.target, target):
            acceleration = math.inf
            for axis, (a, b) in enumerate(zip(self.target, target, strict=True)):
                if share := abs(b - a) / length_mm:
                    feed_mm_s = min(feed_mm_s, rates_mm_s[axis] / share)
                    acceleration = min(acceleration, accelerations[axis] / share)
            peak, begins_s = min(feed_mm_s, math.sqrt(acceleration * length_mm)), self.rests_at_s
            ends_s = begins_s + length_mm / peak + peak / acceleration
            self._moves = self._moves if self.moving else []
            self._moves.append(Move(self.target, target, begins_s, ends_s, length_mm, peak, acceleration))
            self.target = target

    def at(self, time_s: float) -> tuple[Axes, float]:
        """Position and speed, now or later."""
        for move in self._moves:
            if time_s < move.ends_s:
                return move.at(time_s)
        return self.target, 0.0

    def halt(self, at: Axes | None = None) -> None:
        self.target = at or self.at(self._clock.now_s)[0]
        self._moves = []
