"""Turns a release's content into items."""
