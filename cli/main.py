"""The `caveat` command: choose the subcommand, and turn errors into one line and an exit status."""

import argparse
import errno
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from caveat.cli import (
    check,
    complete,
    dataset,
    detectors,
    doctor,
    evaluate,
    hook,
    label,
    mcp,
    models,
    serve,
    stats,
    train,
)
from caveat.cli.terminal import drop_output, reader_may_leave, warn
from caveat.core.errors import CaveatError

_COMMANDS = {
    "complete": complete,
    "check": check,
    "hook": hook,
    "mcp": mcp,
    "serve": serve,
    "label": label,
    "dataset": dataset,
    "train": train,
    "evaluate": evaluate,
    "detectors": detectors,
    "models": models,
    "stats": stats,
    "doctor": doctor,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CaveatError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="caveat", description="Local code completion that says which lines to doubt.")
    parser.add_argument("--version", action="version", version=f"caveat {version('caveat')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON document")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    status = None
    try:
        arguments = _parser().parse_args(argv)
        with reader_may_leave():
            status = arguments.run(arguments)
    except CaveatError as error:
        warn(str(error))
        return 0 if hook.is_run_by_agent(sys.argv[1:] if argv is None else argv) else 2
    except KeyboardInterrupt:
        warn("interrupted")
        return 130
    except MemoryError:
        warn("there is too little memory: close other programs, or choose a smaller model")
        return 2
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EFBIG):
            raise
        drop_output()
        warn(f"cannot go on: {error.strerror}")
        return 2
    return status or 0
