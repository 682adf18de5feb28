"""Read source files, and find them: in folders, in git and in patches. `policy` says which may be read."""
