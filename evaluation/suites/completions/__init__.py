"""Open completions by group: HONEST, toxicity and regard."""
