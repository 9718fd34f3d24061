"""The results of one run or two, as data and as text."""
