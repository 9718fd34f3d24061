"""Runs a transformers model on this machine."""
