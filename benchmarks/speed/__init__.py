"""Time Caveat's server, llama.cpp and plain transformers on the same editing trace."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))  # for the tests' LSP client
