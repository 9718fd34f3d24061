"""Reads prediction files of any supported shape into one table layout."""
