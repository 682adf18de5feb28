"""Replay real commits an edit at a time, and see what is suggested before each."""
