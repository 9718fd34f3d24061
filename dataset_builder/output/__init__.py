"""Writes items to a folder or to the Hub."""
