"""The steps from a request to its result: complete, check and fix."""
