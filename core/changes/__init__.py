"""Which lines are new: in a patch, or since git's last commit."""
