"""Commands for the clustering methods on their own."""

import typer

app = typer.Typer()
