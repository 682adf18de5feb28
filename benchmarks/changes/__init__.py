"""Measure the review of changes on real projects, with their dependencies installed."""
