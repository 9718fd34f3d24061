"""Edits of a decoder's activations: their one form, how one is applied, and how it is kept."""
