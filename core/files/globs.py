"""Match the globs of `exclude`. They read as in .gitignore, but from any folder down and in any case."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath

from pathspec import GitIgnoreSpec

from caveat.core.errors import CaveatError


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()  # macOS may store an accent apart from its letter.


@lru_cache(maxsize=4096)
def _spec(glob: str) -> GitIgnoreSpec:
    pattern = re.sub(r"^(\.?/)+", "", _folded(glob.removeprefix("!")))
    try:
        return GitIgnoreSpec.from_lines([f"**/{pattern}"] if pattern.strip() else [])
    except (ValueError, re.error) as error:
        raise CaveatError(f"a glob is not valid: {glob}") from error


def is_glob(value: object) -> bool:
    try:
        return isinstance(value, str) and _spec(value) is not None
    except CaveatError:
        return False


def check_globs(globs: Sequence[str]) -> None:
    for glob in globs:
        _spec(glob)


def excludes(globs: Sequence[str], path: PurePath, root: PurePath | None) -> bool | None:
    """What the last glob that matches says: False if it begins with `!`. None where none matches.

    `root` is a folder around the path. A glob may begin above it, but does not count if it ends there.
    """
    if not globs:
        return None
    whole, above = _folded(path.as_posix()), _folded(root.as_posix()).rstrip("/") + "/" if root else ""
    for glob in reversed(globs):
        matches = _spec(glob).match_file
        if matches(whole) and (not above or matches(whole[len(above) :]) or not matches(above)):
            return not glob.startswith("!")
    return None
