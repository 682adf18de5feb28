"""Label lines by self-consistency, and fit the belief classifier on them."""
