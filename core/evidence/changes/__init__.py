"""What a change breaks, anywhere in its project."""
