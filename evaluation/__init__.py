"""Turns replies into outcomes, counts and estimates, and runs models to get the replies."""
