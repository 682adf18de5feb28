"""Measure the evidence, prevention and quick fixes on installed Python packages."""
