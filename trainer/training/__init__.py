"""Fit a detector: its configuration, the training loop, calibration and the search."""
