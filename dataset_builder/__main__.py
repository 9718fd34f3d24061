"""The builder script: `python -m dataset_builder`."""

from dataset_builder.cli import commands, run_commands

run_commands(commands)
