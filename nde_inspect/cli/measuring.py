"""Commands that measure files."""

import typer

app = typer.Typer()
