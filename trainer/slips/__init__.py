"""Working code with slips planted in it, which teaches a review detector what to look for."""
