"""Axes and marks as SVG.

The page redraws after every scan and the report after every replay, so a chart must cost milliseconds. The
same drawing serves the page, the report and the exported file.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike, NDArray

from nde_inspect.growth.series import Floats

WIDTH, HEIGHT = 560, 330
LEFT, RIGHT, TOP, BOTTOM = 80, 18, 14, 52
INK, GRID = "#3d4753", "#e6e9ed"
FONT = 'font-family="system-ui, Segoe UI, Helvetica, Arial, sans-serif" font-size="13"'
UPRIGHT = 'transform="rotate(-90)"'
LETTER = 9.5  # the width of a digit in the larger font that phones get
CROWD = 120  # above this many, marks are drawn small

# Each mark as path steps from its centre, with the lengths in braces in units of its radius.
MARKS = {
    "dot": "m{-1},0a{1},{1} 0 1 0 {2},0a{1},{1} 0 1 0 {-2},0",
    "square": "m{-0.9},{-0.9}h{1.8}v{1.8}h{-1.8}z",
    "diamond": "m0,{-1.4}l{1.4},{1.4}l{-1.4},{1.4}l{-1.4},{-1.4}z",
    "up": "m0,{-1.3}l{1.2},{2.2}h{-2.4}z",
    "down": "m0,{1.3}l{1.2},{-2.2}h{-2.4}z",
    "cross": "m{-1},{-1}l{2},{2}m0,{-2}l{-2},{2}",
}


@dataclass(frozen=True)
class Axis:
    label: str
    low: float  # at the left, or at the bottom
    high: float
    log: bool = False

    def fraction(self, values: ArrayLike) -> Floats:
        values, low, high = np.asarray(values, float), self.low, self.high
        if self.log:
            values = np.log10(np.where(values > 0, values, low))
            low, high = math.log10(low), math.log10(high)
        return np.asarray((values - low) / (high - low))

    def scaled(self, label: str, factor: float) -> "Axis":
        return Axis(label, factor * self.low, factor * self.high, self.log)

    def ticks(self) -> list[tuple[float, str]]:
        low, high = sorted((self.low, self.high))
        if self.log and (decades := math.log10(high / low)) >= 0.9:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            factors = (1, 2, 5) if decades < 2 else (1,)
            values = [f * 10.0**p for p in powers[:: math.ceil(decades / 6)] for f in factors]
        else:
            rough = (high - low) / 6.5
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(f * power for f in (1, 2, 5, 10) if f * power >= rough)
            values = [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return [(value, _tick_text(value)) for value in values if low <= value <= high]


def axis_for(label: str, *values: ArrayLike, log: bool = False, zero: bool = False) -> Axis:
    """An axis that holds all the values, with a margin. A logarithmic one holds those above zero."""
    held = np.concatenate([np.ravel(part) for part in (*values, [0.0] if zero else [])])
    held = held[np.isfinite(held) & ((held > 0) | (not log))]
    low, high = (float(held.min()), float(held.max())) if held.size else (float(log), 1.0)
    if log:
        factor = (high / low) ** 0.05 if high > 1.01 * low else 2
        return Axis(label, low / factor, high * factor, log=True)
    if high - low <= 1e-6 * abs(high):
        high = low + (abs(low) or 1)
    return Axis(label, low - 0.025 * (high - low), high + 0.05 * (high - low))


def _tick_text(value: float) -> str:
    if abs(value) >= 1e4:
        return f"{value / 1e6:,.9g}M" if abs(value) >= 1e6 else f"{value / 1e3:g}k"
    text = re.sub(r"\.?0*e-0?", "e-", f"{value:.2e}") if 0 < abs(value) < 0.00099 else f"{value:,g}"
    return text.replace("-", "−")


def _path(steps: str, stroke: str = "none", fill: str = "none", extra: str = "") -> str:
    return f'<path d="{steps}" stroke="{stroke}" fill="{fill}" {extra}/>'


def _mark(shape: str, radius: float) -> str:
    return re.sub(r"\{(.*?)\}", lambda length: f"{float(length[1]) * radius:.2f}", MARKS[shape])


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = INK, extra: str = "") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}" {extra}>{escape(text)}</text>'
    )


class Chart:
    """Layers are drawn in the order added. One with a `label` enters the legend, if it has any points."""

    def __init__(
        self,
        title: str,
        x: Axis,
        y: Axis,
        *,
        right: Axis | None = None,
        caption: str = "",
        height: int = HEIGHT,
    ) -> None:
        """`right` is `y` in another unit."""
        self.title, self.caption, self.height = title, caption, height
        self.x, self.y, self._right = x, y, right
        self._inner = (WIDTH - LEFT - (LEFT if right else RIGHT), height - TOP - BOTTOM)
        self._layers: list[str] = []
        self._notes: list[str] = []  # may reach into the margin, so they are not clipped
        self._legend: dict[str, str] = {}

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        colour: str,
        label: str = "",
        *,
        dashed: bool = False,
        width: float = 1.5,
    ) -> None:
        style = f'stroke-width="{width}" stroke-linejoin="round"' + ' stroke-dasharray="6 4"' * dashed
        if steps := self._trace(x, y):
            self._add(_path(steps, colour, extra=style), label, _path("M0,7h22", colour, extra=style))

    def region(self, x: ArrayLike, y: ArrayLike, colour: str, label: str = "", opacity: float = 1) -> None:
        style = f'fill-opacity="{opacity}"'
        swatch = _path("M0,1h22v12h-22z", fill=colour, extra=style)
        self._add(_path(self._trace(x, y) + "z", fill=colour, extra=style), label, swatch)

    def marks(
        self,
        x: ArrayLike,
        y: ArrayLike,
        shape: str,
        colour: str,
        label: str,
        *,
        error: ArrayLike | None = None,
        hollow: bool = False,
        radius: float = 3.6,
    ) -> None:
        """Points, with bars of half-width `error`. Of those that would hide each other, one is drawn."""
        y = np.asarray(y, float)
        across, down = self._place(x, y)
        keep = _distinct(across, down)
        if not keep.size:
            return
        crowded, fill = keep.size > CROWD, "white" if hollow else colour
        drawing = ""
        if error is not None:
            half = np.asarray(error, float)
            ends = (across, self._place(x, y - half)[1], self._place(x, y + half)[1])
            bar = "M{0:.1f},{1:.1f}V{2:.1f}" + ("" if crowded else "m-2.5,0h5M{0:.1f},{1:.1f}m-2.5,0h5")
            bars = "".join(bar.format(*row) for row in np.column_stack(ends)[keep].tolist())
            drawing = _path(bars, colour, extra=f'stroke-opacity="{0.25 if crowded else 0.8}"')
        mark, style = _mark(shape, radius / 3 if crowded else radius), 'stroke-width="1.3"'
        steps = "".join(f"M{a:.1f},{d:.1f}{mark}" for a, d in np.column_stack([across, down])[keep].tolist())
        swatch = _path("M11,7" + _mark(shape, min(radius, 4.5)), colour, fill, style)
        self._add(drawing + _path(steps, colour, fill, style), label, swatch)

    def tips(self, x: ArrayLike, y: ArrayLike, tips: Sequence[tuple[int, str]]) -> None:
        """Unseen targets, each with a scan's number and the text to show on hovering."""
        self._layers += (
            f'<circle cx="{across:.1f}" cy="{down:.1f}" r="9" fill-opacity="0" data-scan="{scan}">'
            f"<title>{escape(tip)}</title></circle>"
            for across, down, (scan, tip) in zip(*self._place(x, y), tips, strict=True)
        )

    def note(self, x: float, y: float, text: str, colour: str = INK, anchor: str = "middle") -> None:
        """Text that stands just above the point."""
        across, down = self._place(x, y)
        self._notes.append(_text(LEFT + float(across), TOP + float(down) - 5, text, anchor, colour))

    def legend(self) -> list[tuple[Markup, str]]:
        swatch = '<svg viewBox="0 0 22 14" aria-hidden="true">{}</svg>'
        return [(Markup(swatch.format(drawing)), label) for label, drawing in self._legend.items()]

    def inline(self) -> Markup:
        """For an HTML page, which sets the title and the legend itself."""
        head = f'viewBox="0 0 {WIDTH} {self.height}" role="img" aria-label="{escape(self.title)}"'
        return Markup(f'<svg class="chart" {head} {FONT}>{self._body()}</svg>')

    def standalone(self) -> bytes:
        """An SVG file, with the title and the legend."""
        head = 28
        parts = [
            _text(LEFT, 22, self.title, "start", extra='font-size="15" font-weight="600"'),
            f'<g transform="translate(0,{head})">{self._body()}</g>',
        ]
        for index, (label, drawing) in enumerate(self._legend.items()):
            at = f"{LEFT + index % 2 * 235},{head + self.height + 4 + index // 2 * 20}"
            parts.append(f'<g transform="translate({at})">{drawing}{_text(28, 11.5, label, "start")}</g>')
        height = head + self.height + 10 + 20 * math.ceil(len(self._legend) / 2)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" {FONT}><rect width="100%" height="100%" fill="white"/>'
            f"{''.join(parts)}</svg>\n"
        ).encode()

    def _add(self, drawing: str, label: str, swatch: str) -> None:
        self._layers.append(drawing)
        if label:
            self._legend.setdefault(label, swatch)

    def _place(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Within the plotting area, which clips what lies outside."""
        width, height = self._inner
        return width * np.clip(self.x.fraction(x), -9, 9), height * (1 - np.clip(self.y.fraction(y), -9, 9))

    def _trace(self, x: ArrayLike, y: ArrayLike) -> str:
        points = np.column_stack(self._place(x, y))
        return "M" * bool(len(points)) + "L".join(f"{a:.1f},{d:.1f}" for a, d in points.tolist())

    def _body(self) -> str:
        width, height = self._inner
        grid, labels, frame = "", list(self._notes), f"M{LEFT},{TOP}v{height}h{width}"
        ticks = self.x.ticks()
        needed = LETTER * sum(len(text) + 1 for _, text in ticks)
        for value, text in ticks[:: math.ceil(needed / width) or 1]:
            at = LEFT + width * float(self.x.fraction(value))
            grid += f"M{at:.1f},{TOP}v{height}"
            labels.append(_text(at, TOP + height + 19, text))
        for value, text in self.y.ticks():
            at = TOP + height * (1 - float(self.y.fraction(value)))
            grid += f"M{LEFT},{at:.1f}h{width}"
            labels.append(_text(LEFT - 7, at + 4.5, text, "end"))
        labels.append(_text(LEFT + width / 2, self.height - 9, self.x.label))
        labels.append(_text(-TOP - height / 2, 16, self.y.label, extra=UPRIGHT))
        if self._right:
            frame += f"v{-height}"
            for value, text in self._right.ticks():
                at = TOP + height * (1 - float(self._right.fraction(value)))
                frame += f"M{LEFT + width},{at:.1f}h4"
                labels.append(_text(LEFT + width + 7, at + 4.5, text, "start"))
            labels.append(_text(-TOP - height / 2, WIDTH - 6, self._right.label, extra=UPRIGHT))
        layers = f'<svg x="{LEFT}" y="{TOP}" width="{width}" height="{height}">{"".join(self._layers)}</svg>'
        return _path(grid, GRID) + layers + _path(frame, "#8b95a1") + "".join(labels)


def _distinct(across: Floats, down: Floats) -> NDArray[np.intp]:
    """The indices of one point in each cell of a grid about as fine as a small mark."""
    return np.unique(np.rint(across / 1.5) * 1e5 + np.rint(down / 1.5), return_index=True)[1]
