"""Turn a generation into vectors: one for each token, and one for each line."""
