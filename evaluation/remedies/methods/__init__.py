"""One file for each method. Each makes candidate edits, of which `fit` keeps one."""
