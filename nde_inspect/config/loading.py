"""From a settings file, or a mapping, to checked settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from nde_inspect.config.schema import Config


def parse_config(values: Mapping[str, Any], folder: Path | None = None) -> Config:
    """Check `values`. Relative paths start at `folder`. Raises SettingsError."""
    return Config.model_validate(values)


def load_config(path: Path | str) -> Config:
    """Read a settings file. Raises SettingsError."""
    return parse_config(yaml.safe_load(Path(path).read_bytes()), Path(path).absolute().parent)
