"""Compare estimators and features on held-out lines, and write the report."""
