"""The store, ranks, tables, figures and pages of the leaderboard."""
