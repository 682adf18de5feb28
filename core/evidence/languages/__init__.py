"""For each language, how its checker is started safely, and which of its complaints prove something."""
