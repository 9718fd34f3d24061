"""From prediction files to each item's outcome."""
