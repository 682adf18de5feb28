"""The JDK's compiler, kept warm in a process by Javac.java."""

import base64
from collections.abc import Sequence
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
            self._found = self._compile()
        return self._found

    def _compile(self) -> list[Diagnostic]:
        parts = (part for source in self._sources for part in (str(source.path), source.text))
        found: list[Diagnostic] = []
        with self._process.answering():
            try:
                self._process.input.write(
                    b" ".join(base64.b64encode(part.encode()) for part in parts) + b"\n"
                )
                self._process.input.flush()
            except (OSError, ValueError) as error:
                raise self._process.failure() from error
            for line in self._process.output:
                if not line.strip():
                    return found
                code, message, places, names = line.decode().rstrip("\r\n").split("\t")
                row, start, last, end = map(int, places.split())
                found.append(Diagnostic(code, message, (row, start), (last, end), names.split()))
        raise self._process.failure()

    def names(self, diagnostic: Diagnostic, place: tuple[int, int]) -> list[str]:
        return list(diagnostic.own)

    def with_import(self, diagnostic: Diagnostic) -> list[str]:
        return []

    def close(self) -> None:
        self._process.close()
