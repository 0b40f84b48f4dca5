"""Arguments that several commands share."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nde_inspect.results import RunError, SettingsError

if TYPE_CHECKING:
    from nde_inspect.config import Config


def run_folder(given: Path) -> Path:
    """A run's folder, from itself or from the settings file that names it."""
    if not given.is_file():
        return given
    from nde_inspect.config import load_config
    from nde_inspect.record import is_run

    if (output := load_config(given).output) is None:
        raise SettingsError(f"{given}: output: is missing, so the file names no run.")
    if not is_run(output):
        raise RunError(f"{output}: the run has not been started. Start it with `nde-inspect run {given}`.")
    return output


RunArgument = Annotated[
    Path, typer.Argument(metavar="RUN", callback=run_folder, help="The run folder, or its settings file.")
]


def measuring_config(path: Path | None) -> Config:
    """The settings in a file or, with a notice, the standard coupon."""
    from nde_inspect.config import load_config, standard_coupon

    if path:
        config = load_config(path)
        config.require_geometry()
        return config
    print(
        "No --config, so assuming the standard coupon: PZTs 100 mm apart, 25 mm wide, "
        "the insert ending at the PZT.",
        file=sys.stderr,
    )
    return standard_coupon()


def picture_paths(scans: list[Path], folder: Path, kind: str) -> list[Path]:
    """NAME.KIND.png for each scan, numbered where another picture or a scan has that name."""
    folder.mkdir(parents=True, exist_ok=True)
    used = {scan.name.casefold() for scan in scans}
    paths = []
    for scan in scans:
        name, repeat = f"{scan.stem}.{kind}.png", 1
        while name.casefold() in used:
            repeat += 1
            name = f"{scan.stem}.{kind}-{repeat}.png"
        used.add(name.casefold())
        paths.append(folder / name)
    return paths
