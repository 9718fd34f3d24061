"""Ways of asking that take several calls an item: mitigations and explanations."""
