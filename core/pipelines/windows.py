"""Give each request its window. In an editor, keep the same snippets and anchor while the user types on.

Snippets stand first in the prompt, so new ones mean that the model reads everything again. They are chosen
anew only now and then, and are read in a pause. Until then, typing is served with the earlier ones,
which the cache holds. At a new place there are none, so the first suggestion waits for its snippets.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

from caveat.core.context.projects import Projects, name_in, usable_edits
from caveat.core.context.recent import replaced_text
from caveat.core.context.snippets import REFRESH, Snippet
from caveat.core.context.sources import Project, sources_at
from caveat.core.llm.model import Model
from caveat.core.progress import ignore_warning
from caveat.core.prompt.layouts import Layout, edit_snippets, snippets_for
from caveat.core.prompt.window import AHEAD, Window
from caveat.core.requests import Request
from caveat.core.text import line_end, line_start

_FILES = 8
_WORTH_WAITING = 32  # tokens more to read, for better snippets
_STILL_OF_USE = range(-400, 4 * REFRESH)  # characters from where a choice was made
_WORDS_BELOW = 12
_MODIFIERS = r"(?:export |pub |async |public |private |protected )*"
_HEADING = re.compile(
    rf"^\s*(?:{_MODIFIERS}(?:def|class|function|fn|func|void)\b|(?:it|test)\()", re.MULTILINE
)


@dataclass(frozen=True)
class _Choice:
    start: int  # of the line at which it was made
    snippets: tuple[Snippet, ...]


@dataclass
class _FileChoices:
    """What is kept for one file."""

    allowed: Hashable  # changes with the settings that say which files may be read
    others: Hashable  # changes with the other files, and with what is deleted at the cursor
    below: tuple[str, ...]
    best: _Choice
    in_use: _Choice
    edited: set[str]  # the files whose edits they may show


def _may_be_shown(place: _FileChoices, project: Project) -> bool:
    """Whether each snippet's file can still be drawn on. It may have been excluded since."""
    paths = {snippet.path for choice in (place.best, place.in_use) for snippet in choice.snippets} - {""}
    return all(any(path in source.segment.extents for source in project) for path in paths)


def _without_mark(request: Request) -> tuple[str, int]:
    text = request.text.removeprefix("\ufeff") if request.offset else request.text
    return text, request.offset - (len(request.text) - len(text))


class Windows:
    def __init__(self, projects: Projects | None = None) -> None:
        self._projects = projects or Projects(ignore_warning)
        self._places: dict[str, _FileChoices] = {}  # the last used last

    def _with_choices(self, request: Request, layout: Layout) -> tuple[_FileChoices, dict[_Choice, Window]]:
        """The best first."""
        (text, offset), scope, language = _without_mark(request), request.scope, request.language
        project = self._projects.project(scope, language, wait=not request.interactive)
        sources, start, path = (
            sources_at(text, offset, project),
            line_start(text, offset),
            name_in(scope, scope.path),
        )
        edits = usable_edits(scope, project) if layout.uses_edits else []
        row = text.count("\n", 0, start) if edits else 0

        def window(choice: _Choice) -> Window:
            plain = layout.at_cursor(text, offset, language, choice.start - start)
            return replace(plain, path=path, snippets=choice.snippets, sources=sources)

        def chosen() -> _Choice:
            plain = window(_Choice(start, ()))
            return _Choice(start, (*snippets_for(plain), *edit_snippets(plain, edits, scope.path, row)))

        allowed = scope.root, scope.indexed, scope.exclude, language
        others = *(source.segment for source in project), replaced_text(edits, scope.path, row)
        edited = {edit.path for edit in edits}
        # By its words, since an editor adds closing brackets below the cursor as the user types.
        below = tuple(re.findall(r"\w+", text[line_end(text, offset) :][:2000])[:_WORDS_BELOW])
        place = self._places.pop(scope.path, None) if request.interactive else None
        if (
            place is None
            or place.allowed != allowed
            or not (place.edited <= edited | {scope.path} and _may_be_shown(place, project))
        ):
            best = chosen()
            place = _FileChoices(allowed, others, below, best, best, edited)
        elif (
            (place.others, place.below) != (others, below)
            or not 0 <= start - place.best.start <= REFRESH
            or _HEADING.search(text, place.best.start, start)
        ):
            place = _FileChoices(allowed, others, below, chosen(), place.in_use, place.edited | edited)
        if request.interactive:
            self._places = dict([*self._places.items(), (scope.path, place)][-_FILES:])
        return place, {
            choice: window(choice)
            for choice in dict.fromkeys((place.best, place.in_use))
            if start - choice.start in _STILL_OF_USE
        }

    def _best_and_ready(self, request: Request, layout: Layout, model: Model) -> tuple[Window, Window]:
        place, windows = self._with_choices(request, layout)
        ready = place.best
        if request.automatic and len(windows) > 1 and model.unread(windows[ready]) > _WORTH_WAITING:
            unread = {choice: model.unread(window) for choice, window in windows.items()}
            ready = next(
                choice for choice in windows if unread[choice] <= min(unread.values()) + _WORTH_WAITING
            )
        place.in_use = ready
        return windows[place.best], windows[ready]

    def at(self, request: Request, layout: Layout, model: Model) -> Window:
        if not layout.uses_project:
            return layout.at_cursor(*_without_mark(request), request.language)
        return self._best_and_ready(request, layout, model)[1]

    def to_read_ahead(self, request: Request, layout: Layout, model: Model, editing: bool) -> list[Window]:
        """What a request now would get, and then what later ones should."""
        if not layout.uses_project:
            return [
                layout.at_cursor(*_without_mark(request), request.language, ahead) for ahead in (0, AHEAD)
            ]
        best, ready = self._best_and_ready(request, layout, model)
        return [ready, best] if editing else [ready]
