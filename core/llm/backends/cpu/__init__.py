"""The fast path on a CPU: int8 weights, and a forward pass in C that is compiled for the processor."""
