"""The exceptions that Caveat raises on purpose."""


class CaveatError(Exception):
    """Bad input, or something missing. The message is one line for the user, and names the cause."""


class Cancelled(Exception):
    """The caller no longer wants the result."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote inside a message."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
