"""Estimators of a line's risk, the format that they are stored in, and the store."""
