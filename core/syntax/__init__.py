"""What is true of source text: its language, its tokens, and where a completion of it ends."""
