"""Working code with mutations planted in it, which teaches a review detector what to look for."""
