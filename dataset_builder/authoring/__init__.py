"""What writers work with: the files' shape, the writing standard and the blind review."""
