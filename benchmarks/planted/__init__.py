"""Plants a bias in a real network, looks for it, and tries every remedy on it."""
