"""The JDK's compiler, kept warm in a process by Javac.java."""

import base64
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from caveat.core.evidence.providers.base import Diagnostic, Launch, Process, Source

PROGRAM = Path(__file__).with_name("Javac.java")


class Javac:
    def __init__(self, launch: Launch) -> None:
        self._process = Process(launch)
        self._sources: list[Source] = []
        self._found: list[Diagnostic] | None = None

    def show(self, source: Source, others: Sequence[Source]) -> None:
        if self._sources != [source, *others]:
            self._sources, self._found = [source, *others], None

    def files_changed(self, created: Sequence[Path], changed: Sequence[Path], gone: Sequence[Path]) -> None:
        self._found = None  # It reads them again for each question.

    def diagnostics(self) -> list[Diagnostic]:
        if self._found is None:
            self._found = [found for _, found in self._compile(self._sources, 1)]
        return self._found

    def survey(self, sources: Sequence[Source]) -> Iterator[tuple[Path, Diagnostic]]:
        return self._compile(sources, len(sources))

    def _compile(self, sources: Sequence[Source], count: int) -> Iterator[tuple[Path, Diagnostic]]:
        """Those of so many of the first sources."""
        parts = (base64.b64encode(part.encode()) for one in sources for part in (str(one.path), one.text))
        for line in takewhile(bytes.strip, self._process.reply_to(b" ".join([b"%d" % count, *parts]))):
            code, message, places, names = line.decode().rstrip("\r\n").split("\t")
            index, row, start, last, end = map(int, places.split())
            yield sources[index].path, Diagnostic(code, message, (row, start), (last, end), names.split())

    def names(self, diagnostic: Diagnostic, place: tuple[int, int]) -> list[str]:
        return list(diagnostic.own)

    def with_import(self, diagnostic: Diagnostic) -> list[str]:
        return []

    def close(self) -> None:
        self._process.close()
