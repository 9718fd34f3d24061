"""The sections of one run's report, which its page on the board shares."""
