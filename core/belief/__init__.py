"""How sure the model was, and what that makes of a doubtful line."""
