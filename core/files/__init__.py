"""Read source files, and find them: in folders, in git and in patches, and never the secret ones."""
