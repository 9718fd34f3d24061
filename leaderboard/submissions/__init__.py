"""Scoring, publishing and withdrawing uploads."""
