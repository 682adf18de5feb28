"""The stored data set format: its manifest, its rows and its splits."""
