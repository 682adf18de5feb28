"""The fast path: a model packed once to 8-bit weights, memory-mapped, and run by a kernel in C."""
