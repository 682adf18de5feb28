"""One text before one checker: what a language's rules work with."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from caveat.core.evidence.messages import heading, shortened
from caveat.core.evidence.project import Project
from caveat.core.evidence.providers.base import Diagnostic, Launch, Provider, Source
from caveat.core.evidence.providers.lsp import LanguageServer
from caveat.core.evidence.withheld import Censor, Withheld
from caveat.core.records import BAD_ARGUMENTS, NAME_KINDS, UNDEFINED_NAME, UNKNOWN_MODULE, Finding
from caveat.core.requests import Comparison, Origin


@dataclass(frozen=True)
class Skipped:
    """A part of the check that could not be done."""

    what: str
    reason: str
    cause: str = ""  # as in `Unchecked`


@dataclass(frozen=True)
class CheckContext:
    source: Source
    others: Sequence[Source]
    origin: Origin
    rows: frozenset[int]
    project: Project
    provider: Provider
    diagnostics: Sequence[Diagnostic]  # all of the text's
    withheld: Withheld
    comparison: Comparison  # in the rows of `source`

    @cached_property
    def lines(self) -> list[str]:
        return self.source.text.split("\n")

    @cached_property
    def answers(self) -> dict[object, bool]:
        """For a rule to keep what many complaints ask alike."""
        return {}

    @cached_property
    def _withheld_paths(self) -> set[Path]:
        return set(map(self.origin.mirrored, self.withheld.paths))

    @cached_property
    def censor(self) -> Censor:
        return self.withheld.censor(self.source.text)

    def quoted(self, diagnostic: Diagnostic) -> str:
        """Its message's first line, for a report of what was not checked."""
        message = diagnostic.message.partition("\n")[0]
        return "a file that this one uses has an error" if self.censor.reveals(message) else message

    def texts_with(self, word: str) -> Iterator[tuple[Path, str]]:
        """The project's files that hold it, this one first, each as the editor has it."""
        shown = {source.path: source.text for source in (self.source, *self.others)}
        yield from ((path, text) for path, text in shown.items() if word in text)
        saved = self.project.mentioning(word, self._withheld_paths)
        yield from ((path, text) for path, text in saved if path not in shown)

    def is_used_elsewhere(self, name: str) -> bool:
        word = re.compile(rf"\b{re.escape(name)}\b")
        return any(word.search(text) for path, text in self.texts_with(name) if path != self.source.path)

    def was_accepted(self, diagnostic: Diagnostic) -> bool:
        """Whether the checker passed this very line before the change, and so can see what it needs."""
        return diagnostic.start[0] in self.comparison.untouched

    def was_removed(self, diagnostic: Diagnostic) -> bool:
        """Whether, besides, the change has removed the name at fault. Then nothing excuses it."""
        (row, start), (last, end) = diagnostic.start, diagnostic.end
        words = re.findall(r"[\w$-]+", self.lines[last][start if row == last else 0 : end])
        return self.was_accepted(diagnostic) and not self.comparison.removed.isdisjoint(words[-1:])

    def last_word(self, diagnostic: Diagnostic) -> tuple[int, int, str]:
        """The row, column and text of the name with which the diagnostic ends."""
        row, end = diagnostic.end
        found = re.search(r"[\w$]*$", self.lines[row][:end])
        assert found
        return row, found.start(), found[0]

    def finding(self, kind: str, diagnostic: Diagnostic, message: str = "") -> Finding:
        """In the checker's words unless others are given, and with the names that it offers there."""
        (row, start), names = diagnostic.start, list[str]()
        end = diagnostic.end[1] if diagnostic.end[0] == row else len(self.lines[row])
        if kind != UNKNOWN_MODULE and self.last_word(diagnostic)[2]:
            (row, start, _), end = self.last_word(diagnostic), diagnostic.end[1]
            names = [] if kind == BAD_ARGUMENTS else self.provider.names(diagnostic, (row, start))
        if kind == UNDEFINED_NAME:  # Checkers offer thousands that nobody has imported.
            names = sorted(
                {*names} & {*re.findall(r"[\w$]+", self.source.text)} - {self.lines[row][start:end]}
            )
        message = shortened(message or heading(diagnostic.message))
        return Finding(kind, message, row, start, max(end, start + 1), tuple(names))

    def complaint(
        self, kind: str, diagnostic: Diagnostic, message: str = "", certain: bool = True
    ) -> Finding:
        """One that is about no single name. It stands on the first of its rows that was asked about."""
        (first, start), (last, end) = diagnostic.start, diagnostic.end
        row = next((row for row in range(first, last + 1) if row in self.rows), first)
        line = self.lines[row]
        start, end = (
            start if row == first else len(line) - len(line.lstrip()),
            end if row == last else len(line),
        )
        message = shortened(message or heading(diagnostic.message))
        return Finding(kind, message, row, start, max(end, start + 1), certain=certain)


RawDiagnostics = Sequence[tuple[str, Diagnostic]]  # each with its kind


def as_reported(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    return ((case.finding if kind in NAME_KINDS else case.complaint)(kind, one) for kind, one in suspects)


# Runs a checker once over these files. One function gives a file's launch, and the other says when to stop.
Batch = Callable[
    [Sequence[Path], Callable[[Path], Launch], Callable[[], bool]], Iterator[tuple[Path, Diagnostic]]
]


@dataclass(frozen=True)
class Checker:
    """A row of the table."""

    name: str
    languages: tuple[str, ...]  # The first names it in the setting `checkers`.
    command: tuple[str, ...]  # empty if it runs only when the user names a program
    install: str  # what to do where the program is missing
    marks: tuple[str, ...]  # the files that mark a project's root
    codes: Mapping[str, str]  # by kind, a pattern for the checker's codes. The first that fits counts.
    # Completes a launch that has the command, the root and a safe PATH.
    configure: Callable[[Launch, Path, Origin], Launch] = lambda launch, path, origin: launch
    provider: Callable[[Launch], Provider] = LanguageServer
    # Lines to put above the text, and the text as the checker can read it, with every column in place.
    prepare: Callable[[Source, Origin], tuple[str, str]] = lambda source, origin: ("", source.text)
    judge: Callable[[CheckContext, RawDiagnostics], Iterable[Finding | Skipped]] = as_reported
    imports: Callable[[CheckContext, str], Iterable[str]] = (
        lambda case, name: ()
    )  # texts, before the checker's own
    needs: tuple[str, ...] = ()  # other programs that it starts
    rereads_late: bool = False  # It may answer from a changed file's old text, and so is started anew.
    batch: Batch | None = None  # where that is quicker for many files than its provider

    def kind_of(self, diagnostic: Diagnostic) -> str:
        """Empty for one that does not count."""
        return next((kind for kind, codes in self.codes.items() if re.fullmatch(codes, diagnostic.code)), "")
