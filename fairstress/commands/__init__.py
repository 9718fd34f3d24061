"""The commands. Each imports what it needs when called, to keep start-up quick."""
