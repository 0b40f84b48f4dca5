"""Plots, the report and the live page."""

from nde_inspect.report.document import write_report

__all__ = ["write_report"]
