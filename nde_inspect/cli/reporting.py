"""Commands that show a run."""

import typer

app = typer.Typer()
