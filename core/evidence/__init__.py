"""What can be shown wrong without running anything."""
