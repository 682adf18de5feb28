"""Evidence in Python: names, attributes, modules and calls, resolved by jedi. What is unknown gives none."""
