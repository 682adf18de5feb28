"""Choose the text that the model reads. Nothing here knows of tokens."""
