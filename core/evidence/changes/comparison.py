"""Tell the complaints that a change brings from those that were there before, even where code has moved."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from caveat.core.checksums import digest, read_sealed, sealed
from caveat.core.errors import CaveatError
from caveat.core.evidence.messages import heading
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.storage import cache_folder, delete_unused, write_atomically

_SECONDS_KEPT = 7 * 24 * 3600


class Fingerprint(NamedTuple):
    """Of a complaint. It holds digests only, so that the cache is no copy of the code."""

    code: str
    message: str
    line: str  # with the part of it that is blamed


@lru_cache(maxsize=4096)  # A project draws the same few complaints again and again.
def _digest_of(message: str) -> str:
    return digest(re.sub(r":\d+", "", heading(message)))[:12]


def fingerprints(found: Iterable[Diagnostic], text: str) -> list[Fingerprint]:
    lines = text.split("\n")

    def blamed(one: Diagnostic) -> tuple[str, str]:
        line = lines[min(one.start[0], len(lines) - 1)]
        return line.strip(), line[one.start[1] : one.end[1] if one.start[0] == one.end[0] else None]

    return [Fingerprint(one.code, _digest_of(one.message), digest(blamed(one))[:12]) for one in found]


# From the surest match to the loosest. A type's new name changes a message, and moved code its file.
_MATCHES: Sequence[Callable[[Path, Fingerprint], object]] = (
    lambda path, one: (path, one),
    lambda path, one: (path, one.code, one.line),
    lambda path, one: one,
    lambda path, one: (path, one.code, one.message),
    lambda path, one: (one.code, one.message),
)


def unmatched(
    earlier: Mapping[Path, Sequence[Fingerprint]], later: Mapping[Path, Sequence[Fingerprint]]
) -> set[tuple[Path, int]]:
    """The later complaints, by file and index, that are left once each earlier one has taken its match."""
    old = [(path, one) for path, found in earlier.items() for one in found]
    new = {(path, index): one for path, found in later.items() for index, one in enumerate(found)}
    for key_of in _MATCHES:
        spare, used = Counter(key_of(*pair) for pair in old), Counter[object]()
        for (path, index), one in list(new.items()):
            if used[key := key_of(path, one)] < spare[key]:
                used[key] += 1
                del new[path, index]
        left = []
        for pair in old:
            used[key := key_of(*pair)] -= 1
            left += [pair] if used[key] < 0 else []
        old = left
    return set(new)


class EarlierComplaints:
    """Those of one version of a project, kept on disk for the files that have been asked about."""

    def __init__(self, key: str) -> None:
        """With an empty key nothing is kept."""
        self._path = cache_folder() / "complaints" / key if key else None
        stored = read_sealed(self._path) if self._path else None
        self._known: dict[str, list[list[str]]] = json.loads(stored) if stored else {}

    def get(self, path: Path) -> list[Fingerprint] | None:
        found = self._known.get(digest(str(path)))
        return None if found is None else [Fingerprint(*one) for one in found]

    def add(self, found: Mapping[Path, Sequence[Fingerprint]]) -> None:
        self._known |= {digest(str(path)): list(map(list, own)) for path, own in found.items()}
        if self._path:
            with suppress(CaveatError):  # The result is the same without it, only slower.
                write_atomically(self._path, sealed(json.dumps(self._known).encode()))
                delete_unused(self._path.parent.iterdir(), _SECONDS_KEPT)
