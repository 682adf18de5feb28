"""The ways to run a model's forward pass, behind one protocol."""
