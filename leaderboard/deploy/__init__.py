"""Puts the leaderboard on the Hub, or in a folder of static pages."""
