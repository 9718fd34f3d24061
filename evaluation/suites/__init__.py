"""What each benchmark counts and reports."""
