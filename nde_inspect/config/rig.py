"""The settings for the daemon and its devices."""

from typing import Literal

from nde_inspect.config.values import Location, Section


class Source(Section):
    kind: Literal["folder", "scanner"] = "folder"
    path: Location | None = None
