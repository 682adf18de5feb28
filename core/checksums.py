"""Find damage in the files of a cache. A *sealed* file ends with the XXH3 hash of all that comes before."""

import hashlib
import os
import threading
import time
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import xxhash

from caveat.core.errors import CaveatError

SEAL_BYTES = 8
_BLOCK_BYTES = 1 << 20
_CLOCK_TICK_NS = 20_000_000  # Two writes that are closer than this may leave the same times on a file.


class Stamp(NamedTuple):
    """What changes when a program writes to a file. It can set `modified` back, but not `changed`."""

    inode: int
    size: int
    modified: int
    changed: int


def stamp_of(path: Path) -> Stamp | None:
    """None where there is no such file."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return Stamp(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def digest(*parts: object) -> str:
    """A file's name, from all that its content depends on. Each part's `repr` must show all of its value."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def sealed(data: bytes) -> bytes:
    return data + xxhash.xxh3_64_digest(data)


def unsealed(data: bytes) -> bytes | None:
    """What was sealed, or None where it is damaged."""
    content = data[:-SEAL_BYTES]
    return content if xxhash.xxh3_64_digest(content) == data[-SEAL_BYTES:] else None


def read_sealed(path: Path) -> bytes | None:
    """None where the file is missing, unreadable or damaged, so that it must be made again."""
    try:
        return unsealed(path.read_bytes())
    except OSError:
        return None


def sealed_text(path: Path) -> str:
    """Of a file that was found intact or written a moment ago."""
    if (data := read_sealed(path)) is None:
        raise CaveatError(f"{path} is damaged: run the command again, and it will be made anew")
    return data.decode()


def _seal_of(file: BinaryIO, size: int) -> bytes:
    """Of the file's first bytes. Reading them in blocks takes no memory, as mapping them would."""
    file.seek(0)
    checksum = xxhash.xxh3_64()
    while size > 0 and (block := file.read(min(size, _BLOCK_BYTES))):
        checksum.update(block)
        size -= len(block)
    return checksum.digest()


def append_seal(file: BinaryIO) -> None:
    """For a file that is too large to hold in memory. It must be open for reading and writing."""
    seal = _seal_of(file, file.seek(0, os.SEEK_END))
    file.seek(0, os.SEEK_END)
    file.write(seal)


def _verify(path: Path, stamp: Stamp) -> bool:
    try:
        with path.open("rb") as file:
            return _seal_of(file, stamp.size - SEAL_BYTES) == file.read()
    except OSError:
        return False


_verify_once = lru_cache(maxsize=1 << 16)(_verify)


def is_intact(path: Path) -> bool:
    """Whether a sealed file is there and undamaged. A process reads it again only when its stamp changes."""
    if (stamp := stamp_of(path)) is None:
        return False
    just_written = abs(time.time_ns() - max(stamp.modified, stamp.changed)) < _CLOCK_TICK_NS
    return (_verify if just_written else _verify_once)(path, stamp)


class MappedFile:
    """Watches a sealed file that is memory-mapped, since a write to the file shows in that memory.

    Make it before mapping the file. Any thread may use it.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.stamp = path, stamp_of(path)
        self._damaged, self._lock = False, threading.Lock()

    def is_intact(self, wait: bool = True) -> bool:
        """Without `wait`, a file whose stamp has not changed is not read, and passes until damage is found.

        A file that was deleted or replaced fails, because what is mapped can no longer be verified.
        """
        stamp = stamp_of(self.path)
        if wait or stamp != self.stamp:
            with self._lock:
                same_file = stamp and self.stamp and stamp.inode == self.stamp.inode
                self._damaged = self._damaged or not (same_file and is_intact(self.path))
                self.stamp = stamp
        return not self._damaged
