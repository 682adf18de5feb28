"""Where Caveat keeps what the user stores, and how it writes there without losing anything."""

import errno
import json
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import platformdirs

from caveat.core.errors import CaveatError

if TYPE_CHECKING:
    import cattrs

_T = TypeVar("_T")

PRIVATE, SHARED = 0o600, 0o666  # modes of files
SECONDS_KEPT_UNUSED = 30 * 24 * 3600


def home() -> Path:
    return Path(os.environ.get("CAVEAT_HOME") or platformdirs.user_data_dir("caveat", False)).expanduser()


def cache_folder() -> Path:
    """For what can be made again."""
    given = os.environ.get("CAVEAT_CACHE") or platformdirs.user_cache_dir("caveat", False)
    return Path(given).expanduser().absolute()


def make_private(folder: Path) -> None:
    """Create a folder, and those above it that are missing, for this user alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def close_to_others(folder: Path) -> None:
    """Take all rights to a folder of this user's from everyone else. On Windows it inherits its rights."""
    if sys.platform != "win32" and folder.is_dir():
        found = folder.stat()
        if found.st_uid == os.getuid() and found.st_mode & 0o077:
            try:
                folder.chmod(0o700)
            except OSError as error:
                if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.EROFS):  # as on a USB stick
                    raise


@contextmanager
def replacing(path: Path, mode: int = PRIVATE) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, and never if the block fails.

    The umask applies to `mode`. Missing folders are made private.
    """
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        make_private(path.parent)
        try:
            with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CaveatError(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, data: bytes, mode: int = PRIVATE) -> None:
    with replacing(path, mode) as file:
        file.write(data)


def delete_unused(paths: Iterable[Path], seconds: float = SECONDS_KEPT_UNUSED) -> None:
    """Those files and folders of a cache whose time of change, which marks their last use, is older."""
    for path in paths:
        with suppress(OSError):  # Another process has removed it, or on Windows has it mapped.
            if time.time() - path.stat().st_mtime > seconds:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def check_format(fields: dict[str, Any], known: int, what: object) -> None:
    """Refuse a newer format. A ValueError says that there is no version at all."""
    version = fields.get("format")
    if not isinstance(version, int):
        raise ValueError(f"its format is {json.dumps(version)}, not a whole number")
    if version > known:
        raise CaveatError(f"{what} has format {version}, which needs a newer Caveat")


def _text(value: object, _: type) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{json.dumps(value)[:40]} stands where a string should")
    return value


@cache
def _converter() -> "cattrs.Converter":
    import cattrs  # A hook seldom needs it.

    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook(str, _text)  # By itself it would read null as "None".
    return converter


def structured(fields: Any, kind: type[_T]) -> _T:
    """Stored JSON as a dataclass."""
    return _converter().structure(fields, kind)


def first_time(event: str) -> bool:
    """True once for each event, across runs; always, where that cannot be recorded."""
    try:
        make_private(home() / "told")
        (home() / "told" / event).touch(PRIVATE, exist_ok=False)
    except OSError:
        return not (home() / "told" / event).exists()
    return True
