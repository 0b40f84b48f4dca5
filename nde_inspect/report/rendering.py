"""The templates that the page and the report share. Every value put into them is escaped."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nde_inspect import __version__
from nde_inspect.growth.forecast import rounded
from nde_inspect.record import Correction, Row

TEMPLATES, STATIC = Path(__file__).with_name("templates"), Path(__file__).with_name("static")


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)


def picture_path(folder: Path, name: str) -> Path | None:
    """A picture that the record names, if it is there and really lies inside the run."""
    path = (folder / name).resolve()
    inside = path.is_relative_to(folder.resolve()) and path.suffix in (".png", ".jpg")
    return path if inside and path.is_file() else None


def _whole(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def _fixed(value: float | None, places: int = 2) -> str:
    return "–" if value is None else f"{value:z.{places}f}".replace("-", "−")


def _figures(value: float, figures: int = 2) -> str:
    return f"{float(f'{value:.{figures}g}'):g}".replace("e-0", "e-").replace("-", "−")


def _duration(seconds: float) -> str:
    for unit, length_s, up_to in (("s", 1, 90), ("min", 60, 90), ("h", 3600, 48)):
        if seconds < up_to * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds / 86400:,.0f} days"


def _clock(time_utc: str) -> str:
    return time_utc[:19].replace("T", " ")


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return (
        value
        if isinstance(value, str)
        else "none"
        if value is None
        else json.dumps(value, ensure_ascii=False)
    )


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys and their values, without those that are not set."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield prefix + key, _plain(value)


def _change(correction: Correction) -> str:
    value = correction.value
    match correction.kind:
        case "amend":
            changes = "; ".join(f"{key}: {_plain(old)} → {_plain(new)}" for key, (old, new) in value.items())
            return f"Measured again. {changes}"
        case "manual":
            given = "; ".join(f"{key}: {text}" for key, text in _flat(value))
            return f"Manual help. {given}" if given else "Manual help removed"
        case "cycle":
            return f"Cycle {_whole(value.get('from'))} → {_whole(value['to'])}"
        case "exclude":
            return "Excluded"
    return "Included again"


def _tally(rows: list[Row]) -> str:
    counts = Counter("excluded" if row.excluded else row.status for row in rows)
    counts["manual"] = sum(row.manual for row in rows)
    kinds = ("ok", "suspect", "rejected", "excluded", "manual")
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind])


_environment = Environment(
    loader=FileSystemLoader([TEMPLATES, STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals["release"] = __version__
_environment.filters |= {
    "whole": _whole,
    "fixed": _fixed,
    "figures": _figures,
    "rounded": rounded,
    "duration": _duration,
    "clock": _clock,
    "flat": _flat,
    "change": _change,
    "tally": _tally,
}
