"""The language server: handlers, the scheduling of requests, and the tracking of accepted lines."""
