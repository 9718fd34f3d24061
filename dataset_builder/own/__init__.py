"""A user's own content, as one more release."""
