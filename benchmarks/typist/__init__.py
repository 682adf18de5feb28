"""A simulated typist, who writes functions of real packages again through the real server."""

import benchmarks.speed  # noqa: F401  It puts the tests' LSP client on the path.
