"""Tables and figures of several runs, as files for a paper."""
