"""Plots, the report and the live page."""
