"""Python: pyrefly proposes, and a veto spares code that makes its names as it runs."""
