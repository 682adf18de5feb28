"""Put questions to a checker about one version of a project."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caveat.core.evidence.changes.change import Change, FileChange, Overlay
from caveat.core.evidence.check_context import Checker
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.files.listing import names_in
from caveat.core.requests import EvidenceRequest, Origin
from caveat.core.syntax.languages import of_file

_SHARE_FOR_THE_PROJECT = 0.7  # of the time. If that is not enough, the changed files are checked alone.
Complaints = Mapping[Path, Sequence[Diagnostic]]


@dataclass(frozen=True)
class Inquiry:
    """What every checker is asked."""

    change: Change
    origin_of: Callable[[Path], Origin | None]  # None where no evidence is wanted
    end: float  # by the monotonic clock
    cancelled: Callable[[], bool]
    cached: bool = True
    whole_project: bool = True


def later_texts(inquiry: Inquiry, suffixes: tuple[str, ...]) -> dict[Path, str]:
    """Of the project's files with these suffixes, after the change."""
    root, later = inquiry.change.root, inquiry.change.later
    changed = [file.path for file in inquiry.change.files if file.path and inquiry.origin_of(file.path)]
    origin = next(filter(None, (inquiry.origin_of(file.place) for file in inquiry.change.files)), None)
    names = names_in(
        root,
        origin.exclude if origin else (),
        lambda name: name.endswith(suffixes),
        nested=False,
        unreadable=lambda fault: None,
    )
    paths = dict.fromkeys([*(root / name for name in names), *later, *changed])
    texts = {
        path: later[path] if path in later else text_at(path)
        for path in paths
        if path.name.endswith(suffixes)
    }
    return {path: text for path, text in texts.items() if text}


@dataclass(frozen=True)
class Version:
    """A version of the project, with checkers of its own."""

    inquiry: Inquiry
    overlay: Overlay
    root: Path
    pool: CheckerPool

    def text(self, path: Path) -> str:
        return (self.overlay[path] or "") if path in self.overlay else text_at(path)

    def question(
        self, path: Path, text: str, file: FileChange | None = None, share: float = 1.0
    ) -> EvidenceRequest:
        origin, real = self.inquiry.origin_of(path), self.inquiry.change.root
        assert origin
        origin = replace(origin, mirror=(self.root, real), notebook=bool(file and file.is_notebook))
        origin = replace(origin, path=str(origin.mirrored(path)))
        language, seconds = file.language if file else of_file(path), self.inquiry.end - time.monotonic()
        return EvidenceRequest(
            text, language.name, origin, (0,), seconds * share, True, file.before if file else ""
        )

    def survey(self, checker: Checker, texts: Mapping[Path, str]) -> Complaints:
        questions = [self.question(path, text, share=_SHARE_FOR_THE_PROJECT) for path, text in texts.items()]
        found = self.pool.survey(checker, questions, self.inquiry.cancelled)
        return {
            path: [one for one in found[Path(question.origin.path)] if checker.kind_of(one)]
            for path, question in zip(texts, questions, strict=True)
        }
