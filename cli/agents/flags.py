"""Turn the flags that `install` was given back into words for the installed command."""

import argparse
import os
import shlex
from pathlib import Path
from typing import Any

from caveat.cli import options
from caveat.core.files.globs import check_globs

_PATHS = ("model", "large_model", "detector", "python")  # Each may also be a name.


def add_flags(parser: argparse.ArgumentParser) -> None:
    options.add_review(parser)
    parser.set_defaults(model=None)  # The engine then takes the one in use, and `install` writes none.


def _value(name: str, value: Any) -> str:
    if name == "checker":
        language, command = value
        return f"{language}={(' '.join if os.name == 'nt' else shlex.join)(command) or 'false'}"
    if name in _PATHS and value and Path(value).exists():
        return str(Path(value).absolute())  # The hook runs in whichever folder the agent is in.
    return str(value)


def flags_in(arguments: argparse.Namespace) -> list[str]:
    """Every flag that differs from its default, so that a new one needs no entry here."""
    check_globs(arguments.exclude)
    add_flags(parser := argparse.ArgumentParser())
    words = []
    for name, default in vars(parser.parse_args([])).items():
        flag, given = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if given == default:
            continue
        if given is True:
            words.append(flag)
            continue
        for value in (_value(name, one) for one in (given if isinstance(given, list) else [given])):
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words
