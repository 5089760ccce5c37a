"""One named gradient function for each op, by family."""
