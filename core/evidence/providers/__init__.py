"""The ways to talk to a checker. A provider reports what its checker says, and judges none of it."""
