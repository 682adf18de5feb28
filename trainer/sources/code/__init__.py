"""A folder of code: the model completes at cut points, and is labelled against the author's text."""
