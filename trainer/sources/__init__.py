"""Recognise a source from its content, and read its rows."""
