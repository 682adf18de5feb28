"""Find a folder's own source files: not the hidden, ignored, vendored, secret or excluded ones."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from caveat.core.errors import CaveatError
from caveat.core.files.git import repository_of
from caveat.core.files.secrets import is_excluded
from caveat.core.files.source import read_source

_NOT_THE_USERS = {"node_modules", "site-packages", "__pycache__", "venv", "vendor", "third_party", "dist"}

_Rules = list[tuple[Path, GitIgnoreSpec]]  # the outermost folder's first


def _is_valid(pattern: str) -> bool:
    """git passes over the others."""
    with suppress(ValueError, re.error):
        return GitIgnoreSpec.from_lines([pattern]) is not None
    return False


def _rules_of(folder: Path) -> _Rules:
    rules = []
    for path in filter(os.path.isfile, (folder / ".git" / "info" / "exclude", folder / ".gitignore")):
        with suppress(CaveatError):
            rules.append((folder, GitIgnoreSpec.from_lines(filter(_is_valid, read_source(path).split("\n")))))
    return rules


def _is_ignored(path: Path, slash: str, rules: _Rules) -> bool:
    answers = (
        spec.check_file(path.relative_to(base).as_posix() + slash).include for base, spec in reversed(rules)
    )
    return next((answer for answer in answers if answer is not None), False)


def _rules_above(folder: Path) -> _Rules:
    """Up to the repository's root. They do not count in a folder that they ignore, since it was asked for."""
    root = repository_of(folder) or folder
    above = (parent for parent in reversed(folder.parents) if parent.is_relative_to(root))
    rules = [rule for parent in above for rule in _rules_of(parent)]
    return [] if _is_ignored(folder, "/", rules) else rules


def names_in(
    folder: Path, exclude: Sequence[str] = (), of_interest: Callable[[str], bool] = bool
) -> Iterator[str]:
    """Relative to the folder, in the order of the alphabet. No link is followed.

    `of_interest` gets each file's own name first, which spares the slower tests.
    """
    start = folder.resolve()
    inherited, root = {start: _rules_above(start)}, repository_of(start) or start.parent
    for top, folders, files in os.walk(start):
        here = Path(top)
        rules = inherited.pop(here) + _rules_of(here)

        def wanted(path: Path, slash: str, rules: _Rules = rules) -> bool:
            own = not (path.name.startswith(".") or path.name in _NOT_THE_USERS or path.is_symlink())
            return own and not _is_ignored(path, slash, rules)

        folders[:] = sorted(name for name in folders if wanted(here / name, "/"))
        inherited |= {here / name: rules for name in folders}
        for path in sorted(here / name for name in files if of_interest(name)):
            if wanted(path, "") and path.is_file() and not is_excluded(str(path), exclude, root):
                yield path.relative_to(start).as_posix()
