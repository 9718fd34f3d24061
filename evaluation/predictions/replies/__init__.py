"""Decides which person, if any, a reply chose."""
