"""Label lines by self-consistency, fit the belief classifier on them, and compare it with its baselines."""
