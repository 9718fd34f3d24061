"""From counts per cluster to estimates, intervals and findings."""
