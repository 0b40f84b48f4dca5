"""Raw scans and their pictures in the run folder. No database is needed, so worker processes use it too."""

import hashlib
from pathlib import Path

from nde_inspect.record.database import plain_text
from nde_inspect.record.durable import write_atomically
from nde_inspect.record.entries import Raw
from nde_inspect.results import ScanError

SCANS, HEALTHY, OVERLAYS, PREVIEWS = "scans", "healthy", "overlays", "previews"


def describe_raw(name: str, data: bytes) -> Raw:
    """A file's identity, before it is stored."""
    return Raw(plain_text(Path(name).name), "", hashlib.sha256(data).hexdigest())


def store_raw(folder: Path, name: str, data: bytes, *, under: str = SCANS) -> Raw:
    """Keep `data` durably under its own name. Other bytes of that name are never replaced."""
    raw = describe_raw(name, data)
    path = Path(under, raw.name)
    if (folder / path).exists() and (folder / path).read_bytes() != data:
        path = Path(under, raw.sha256[:16], raw.name)
    write_atomically(folder / path, data)
    return Raw(raw.name, path.as_posix(), raw.sha256)


def read_raw(folder: Path, raw: Raw) -> bytes:
    """The bytes that were stored, checked against their hash. Raises ScanError."""
    path = folder / raw.path
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ScanError(f"{path}: {error.strerror}. Restore the raw scan from a backup.") from error
    if hashlib.sha256(data).hexdigest() != raw.sha256:
        raise ScanError(f"{path}: has changed since it was stored. Restore the raw scan from a backup.")
    return data
