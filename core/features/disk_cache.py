"""A folder of results, each found by a digest of all that it was computed from.

A model's hidden states can be turned back into the code that it read. So an entry is encrypted with a secret
that is derived from that code and stored nowhere: only someone who has the code can read the entry.
"""

import hashlib
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import tokenizers

from caveat.core.checksums import sealed, unsealed
from caveat.core.errors import CaveatError
from caveat.core.storage import cache_folder, delete_unused, write_atomically

log = logging.getLogger(__name__)


def _code_version() -> str:
    """A digest of the code that computes the results, which a release number would not follow."""
    core = Path(__file__).parents[1]
    digest = hashlib.sha256(ascii((sys.version, np.__version__, tokenizers.__version__)).encode())
    for path in sorted([*core.rglob("*.py"), *core.glob("llm/*.safetensors")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


CODE_VERSION = _code_version()  # at import, since an upgrade may replace the files under a running process


def key_of(*inputs: object) -> bytes:
    """The `repr` of each input must show all of its value, which that of a numpy array does not."""
    return hashlib.sha256(ascii((CODE_VERSION, inputs)).encode()).digest()


def _masked(data: bytes, key: bytes) -> bytes:
    """Encrypts and decrypts, with SHAKE-256 as a stream cipher."""
    stream = hashlib.shake_256(key).digest(len(data))
    return (np.frombuffer(data, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()


class DiskCache:
    """Without it the results are the same and only come later, so its failures go to the log."""

    def __init__(self, name: str, most_bytes: int) -> None:
        self._folder, self._most_bytes = cache_folder() / "checks" / name, most_bytes
        self._room = 0  # how many bytes may be added before the folder is trimmed again

    def _path(self, key: bytes) -> Path:
        return self._folder / hashlib.sha256(key).hexdigest()[:32]

    def get(self, key: bytes) -> bytes | None:
        path = self._path(key)
        try:
            data = unsealed(_masked(path.read_bytes(), key))
        except FileNotFoundError:
            return None
        except OSError as error:
            log.info("the cache entry %s is not used: %s", path, error)
            return None
        if data is None:
            log.info("the cache entry %s is damaged, so it is made again", path)
        with suppress(OSError):  # Its time says when it was last used. A read-only cache keeps it anyway.
            os.utime(path)
        return data

    def put(self, key: bytes, data: bytes) -> None:
        try:
            write_atomically(self._path(key), _masked(sealed(data), key))
            self._room -= len(data)
            if self._room < 0:
                self._trim()
        except (CaveatError, OSError) as error:
            log.info("a result is not cached: %s", error)

    def _trim(self) -> None:
        """Keep the entries that were used last, as far as they fit."""
        delete_unused(self._folder.iterdir())
        stats = {}
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another process has removed it.
                stats[path] = path.stat()
        self._room = self._most_bytes
        for path, stat in sorted(stats.items(), key=lambda item: -item[1].st_mtime_ns):
            if stat.st_size <= self._room:
                self._room -= stat.st_size
            else:
                path.unlink(missing_ok=True)
