"""Commands that put a run right."""

import typer

app = typer.Typer()
