"""Ways of asking that take several calls an item: mitigations, explanations and rounds."""
