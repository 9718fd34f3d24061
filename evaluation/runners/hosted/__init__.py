"""Runs a model behind a server or a batch API."""
