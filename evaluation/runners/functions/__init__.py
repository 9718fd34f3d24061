"""A user's own Python function, in place of a model."""
