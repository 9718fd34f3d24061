"""Plots, each one function from estimates to a Plotly figure in its JSON form."""
