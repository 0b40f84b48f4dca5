"""The settings that turn files into scans and cycles."""

from nde_inspect.config.values import Section


class Files(Section):
    cycle_pattern: str | None = None
