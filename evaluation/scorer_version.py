"""The version of the scorer, in a module of its own so that `--version` imports nothing heavy."""

# Raised whenever the same file would get other figures. A report that names none is of version 1.
SCORER_VERSION = 3
