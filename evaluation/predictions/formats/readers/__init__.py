"""One reader for each kind of file. They find records or columns, and leave the rest."""
