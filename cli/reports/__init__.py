"""The formats in which `caveat check` reports."""
