"""The fast path: a model packed once to weights of a few bits, memory-mapped, and run by a kernel in C."""
