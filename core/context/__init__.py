"""The project index: similar code, definitions and n-gram counts. It knows nothing of any model."""
