"""Working code with mutations planted in it, which teaches a defect detector what to look for."""
