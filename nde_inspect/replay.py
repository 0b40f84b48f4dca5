"""Measuring a folder of scans, or an earlier run's, into a run."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nde_inspect.config import Config
from nde_inspect.copying import copy_run
from nde_inspect.intake import FIRST_RESULT, Progress, earliest_first, pin_healthy, recipe_of
from nde_inspect.parallel import map_on_cores
from nde_inspect.recipe import Recipe
from nde_inspect.record import (
    Raw,
    Result,
    Run,
    StoredScan,
    Taken,
    describe_raw,
    format_utc,
    is_run,
    store_raw,
)
from nde_inspect.results import NotAScanError, RunError, ScanError, SettingsError
from nde_inspect.runs import publish, run_config, start_run
from nde_inspect.sources.files import read_bytes
from nde_inspect.sources.folder import ScanFile, list_folder

log = logging.getLogger(__name__)

COMMIT_EVERY_S = 1.0  # each commit waits for the disk; this much work is redone after a kill
Measured = tuple[StoredScan, Result]


def replay(source: Path, out: Path, config: Config | None, progress: Progress) -> None:
    """Make or resume the run `out`. With no `config`, the stored settings of `out` or `source` apply."""
    if not source.is_dir():
        raise SettingsError(f"{source}: is not a folder. Give a folder of scans, or an earlier run.")
    if out.resolve().is_relative_to(source.resolve()):
        raise SettingsError(f"{out}: lies in the source, which replay never changes. Choose another --out.")
    config = config or _stored_settings(out) or _stored_settings(source)
    if config is None:
        raise SettingsError(
            "replay does not guess the coupon's size. Give --config FILE with specimen.pzt_gap_mm, width_mm "
            "and insert_end_mm, or calibration.mm_per_px; `nde-inspect init` writes such a file."
        )
    if is_run(source):
        _replay_run(source, out, config, progress)
    else:
        _replay_folder(source, out, config, progress)


def _stored_settings(folder: Path) -> Config | None:
    if not is_run(folder):
        return None
    with Run(folder) as run:
        return run_config(run) if run.settings_history() else None


def _replay_run(source: Path, out: Path, config: Config, progress: Progress) -> None:
    with Run(source) as earlier:
        _refuse_another_run(out, source, {(scan.raw.name, scan.raw.sha256) for scan in earlier.scans()})
        with start_run(out, config) as run:
            run.live.remember("source", str(source.resolve()))
            copy_run(earlier, run)
            waiting = run.unmeasured()
            if recipe_of(run).lacks_healthy:
                pin_healthy(run, earliest_first(run, waiting))
            _commit_all(run, _measure_stored, waiting, progress)


def _replay_folder(source: Path, out: Path, config: Config, progress: Progress) -> None:
    config.require_geometry()
    listing = list_folder(source, (_stored_settings(out) or config).files.cycle_pattern)
    for skipped in listing.skipped:
        log.warning("Skipped %s: %s", skipped.path.name, skipped.reason)
    for warning in listing.warnings:
        log.warning("%s", warning)
    if not listing.scans:
        raise SettingsError(f"{source}: holds no scans. Check the path; sub-folders are not searched.")
    # Only a resumed replay needs the hashes before it starts.
    raws = {file: _identify(file) for file in listing.scans} if is_run(out) else {}
    _refuse_another_run(out, source, {(raw.name, raw.sha256) for raw in raws.values()})
    with start_run(out, config) as run:
        run.live.remember("source", str(source.resolve()))
        if recipe_of(run).lacks_healthy:
            pin_healthy(run, _readable(listing.scans))
        waiting = [file for file in listing.scans if not (file in raws and run.find_scan(raws[file]))]
        if len(waiting) < len(listing.scans):
            log.info("Resuming: %d of %d files are done.", len(raws) - len(waiting), len(raws))
        _commit_all(run, _measure_file, waiting, progress)


def _refuse_another_run(out: Path, source: Path, offered: set[tuple[str, str]]) -> None:
    """A run resumes from a source that has all its scans, or most of them if it is the same folder."""
    if not is_run(out):
        return
    with Run(out) as run:
        kept = [(scan.raw.name, scan.raw.sha256) in offered for scan in run.scans()]
        same_folder = run.live.recall("source") == str(source.resolve())
        if run.live.heartbeat() or not (all(kept) or (same_folder and 2 * sum(kept) > len(kept))):
            raise RunError(f"{out}: holds another run, which replay never overwrites. Choose another --out.")


def _commit_all(
    run: Run, job: Callable[[Recipe, Any], Measured | str], items: Sequence[object], progress: Progress
) -> None:
    with run.transaction(reading=True):
        stamp, recipe = run.stamp(), recipe_of(run)
    batch: list[Measured] = []
    committed = time.monotonic()

    def commit() -> None:
        with run.transaction():
            if run.stamp() != stamp:
                raise RunError(
                    f"{run.folder}: was amended or corrected meanwhile. Run replay again to resume."
                )
            for scan, result in batch:
                if not run.is_measured(scan_id := scan.id or run.add_scan(scan.raw, scan.taken).id):
                    run.add_result(scan_id, result, FIRST_RESULT)
        batch.clear()

    for outcome in progress(map_on_cores(partial(job, recipe), items), len(items), "Measuring"):
        if isinstance(outcome, str):
            log.warning("%s", outcome)
        else:
            batch.append(outcome)
        if time.monotonic() - committed > COMMIT_EVERY_S:
            commit()
            committed = time.monotonic()
    commit()
    publish(run)


def _measure_stored(recipe: Recipe, scan: StoredScan) -> Measured:
    return scan, recipe.result(scan)


def _measure_file(recipe: Recipe, file: ScanFile) -> Measured | str:
    """Store and measure a file, or say why it is skipped. The scan has id 0 until it is committed."""
    name, decoded = file.path.name, None
    taken = Taken(file.cycle, cycle_doubt=file.problem)
    try:
        data = read_bytes(file.path)
        decoded = recipe.decode_if_whole(name, data)
    except NotAScanError as error:
        return f"Skipped {name}: {error}"
    except ScanError as error:
        raw, taken = describe_raw(name, b""), replace(taken, doubt=str(error))
    else:
        raw = store_raw(recipe.folder, name, data)
        taken = replace(taken, time_utc=format_utc(file.path.stat().st_mtime))
    scan = StoredScan(0, raw, taken, {})
    return scan, recipe.result(scan, decoded)


def _identify(file: ScanFile) -> Raw:
    return describe_raw(file.path.name, next((data for _, data in _readable([file])), b""))


def _readable(files: Iterable[ScanFile]) -> Iterator[tuple[str, bytes]]:
    for file in files:
        with suppress(ScanError):
            yield file.path.name, read_bytes(file.path)
