"""Finds a dataset, and indexes its items for running and scoring."""
