"""The commands that take long: each is one job of `workspace/executeCommand`."""
