"""Measure a detector on held-out lines, beside the baselines and on ordinary code."""
