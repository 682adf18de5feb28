"""Measurements of quality and speed. Run them from the checkout, with `./run python -m benchmarks.NAME`."""
