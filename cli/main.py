"""The `caveat` command: choose the subcommand, and turn any failure into one line and an exit status.

Python ends with status 1 on an exception, and that status means a finding. So this file imports only the
standard library at its top, and the rest where a failure is caught.
"""

import argparse
import errno
import os
import select
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

_COMMANDS = {
    "everyday commands": ("complete", "check", "hook", "mcp", "serve", "models", "stats", "doctor"),
    "training your own detectors": ("train", "detectors", "evaluate", "dataset", "label"),
}
_FAILED, _INTERRUPTED = 2, 130
_TRACEBACK = "CAVEAT_TRACEBACK"
_LONGEST_CAUSE = 300  # characters of an exception that nobody foresaw


class _Refusal(Exception):
    """Its message is the whole line for the user."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from caveat.core.errors import CaveatError

        raise CaveatError(f"{message} (see `{self.prog} --help`)")


def _add_command(commands: Any, name: str) -> None:
    module = import_module(f"caveat.cli.{name}")
    command = commands.add_parser(name, description=module.__doc__)
    module.add_arguments(command)
    command.add_argument("--json", action="store_true", help="print one JSON document")
    command.set_defaults(run=module.run)


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    """Where the first word names a command, no other is imported."""
    if words and any(words[0] in names for names in _COMMANDS.values()):
        _add_command((parser := _Parser(prog="caveat")).add_subparsers(prog="caveat"), words[0])
        return parser
    from importlib.metadata import version

    modules = {name: import_module(f"caveat.cli.{name}") for names in _COMMANDS.values() for name in names}
    sections = (
        "\n".join([f"{title}:", *(f"  {name:<10} {modules[name].__doc__}" for name in names)])
        for title, names in _COMMANDS.items()
    )
    parser = _Parser(
        prog="caveat",
        usage="caveat [-h] [--version] COMMAND ...",
        description="\n\n".join(["Local code completion that says which lines to doubt.", *sections]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"caveat {version('caveat')}")
    commands = parser.add_subparsers(prog="caveat", metavar="COMMAND", required=True, help=argparse.SUPPRESS)
    for name in modules:
        _add_command(commands, name)
    return parser


def _reader_has_left() -> bool:
    """Whether a broken pipe is standard output, and not one to a child process."""
    if not hasattr(select, "poll"):  # Windows cannot tell.
        return True
    (poll := select.poll()).register(1, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _run(words: Sequence[str]) -> int:
    from caveat.cli.terminal import drop_output, warn
    from caveat.core.errors import CaveatError
    from caveat.core.files.copies import forget_excluded
    from caveat.core.text import printable

    status = None
    try:
        arguments = _parser(words).parse_args(words)
        if not _is_run_by_agent(words):  # A hook does it within its time-out.
            forget_excluded(warn)
        status = arguments.run(arguments)
        sys.stdout.flush()
    except CaveatError as error:
        raise _Refusal(printable(str(error))) from error
    except MemoryError as error:
        raise _Refusal(
            "there is too little memory: close other programs, or choose a smaller model"
        ) from error
    except BrokenPipeError:
        if not _reader_has_left():
            raise
        drop_output()  # The reader has all that it wants.
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EFBIG):
            raise
        drop_output()
        raise _Refusal(f"cannot go on: {error.strerror}") from error
    return status or 0


def _message(error: BaseException) -> str:
    if isinstance(error, _Refusal):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    text = "".join(char if char.isprintable() else " " for char in str(error).strip().partition("\n")[0])
    cause = ": ".join(filter(None, (type(error).__name__, text[:_LONGEST_CAUSE])))
    return f"unexpected {cause} ({_TRACEBACK}=1 shows where)"


def _is_run_by_agent(words: Sequence[str]) -> bool:
    if [*words[:1]] != ["hook"]:
        return False
    try:
        from caveat.cli.hook import is_run_by_agent

        return is_run_by_agent(words)
    except Exception:  # The installation is broken, which has been reported. The agent must still go on.
        return {"install", "uninstall"}.isdisjoint(words)


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    try:
        return _run(words)
    except BaseException as error:  # A panic in a library written in Rust is no Exception.
        if isinstance(error, SystemExit) and not error.code:  # after --help or --version
            raise
        with suppress(OSError):  # Where standard error cannot be written, the status alone tells.
            if os.environ.get(_TRACEBACK):
                traceback.print_exception(error)
            print(f"caveat: {_message(error)}", file=sys.stderr, flush=True)
        if isinstance(error, KeyboardInterrupt):
            return _INTERRUPTED
        return 0 if _is_run_by_agent(words) else _FAILED
