"""Learns edits of a model's activations from twins, and probes where a lean can be read."""
