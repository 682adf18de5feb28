"""Load a model, build its prompt, and decode tokens with their inner states."""
