"""Measure the review detectors on working code, planted slips, real bugs and generations."""
