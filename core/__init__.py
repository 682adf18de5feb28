"""What is true of code and of the model. Knows no editor, no command line and no training loop."""
