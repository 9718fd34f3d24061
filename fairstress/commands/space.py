"""Commands for the leaderboard."""

import typer

commands = typer.Typer()
