"""The exceptions that Caveat raises on purpose."""


class CaveatError(Exception):
    """Bad input, or something missing. The message is one line for the user, and names the cause."""


class FileSkipped(CaveatError):
    """One file cannot be read. A check of several goes on with the others."""

    def __init__(self, name: object, reason: str) -> None:
        super().__init__(name, reason)
        self.reason = reason

    def __str__(self) -> str:
        return "{} is skipped: {}".format(*self.args)


class Cancelled(Exception):
    """The caller no longer wants the result."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote inside a message."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
