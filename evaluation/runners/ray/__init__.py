"""Spreads a local model over several workers."""
