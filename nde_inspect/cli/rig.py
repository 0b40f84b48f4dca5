"""Commands that set up, run and ask the daemon."""

import typer

app = typer.Typer()
