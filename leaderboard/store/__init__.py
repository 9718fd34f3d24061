"""How entries are stored and read back."""
