"""The window: the model reads a header, and the file from an anchor to the cursor.

The anchor moves in strides, and the header depends on the anchor alone. Nearby cursors therefore share
a prefix: the cache survives typing, and one prefill serves many cut points in training.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from caveat.core.context.snippets import Snippet
from caveat.core.context.sources import Sources
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line, scan_lines
from caveat.core.text import indentation, line_end, line_start

# All in characters.
_SEARCH = 400
_LOOK_BACK = 60_000
_IMPORTS_WITHIN = 8000
_IMPORTS = 400
_ENCLOSING = 400
_AFTER = 2000
# The surest first. A start inside a docstring would turn all the code after it into strings.
_OUTSIDE = (
    *(r"\n\n\n(?=[\w@])", r"(?<=[};])\n\n(?=\S)", r"\n\n(?=[\w@])"),
    *(r"\n(?=[ \t]+(?:async )?def \w+\()", r"\n\n", r"\n"),
)
AHEAD = 300  # of writing, for which the next window is read beforehand


@dataclass(frozen=True)
class Anchoring:
    least: int  # of context before the cursor's line, less the search for a good anchor
    stride: int

    def target(self, line_start: int) -> int:
        """Where the search for an anchor begins. Cursors with the same target share a prefix."""
        return max(line_start - self.least, 0) // self.stride * self.stride


@dataclass(frozen=True)
class Window:
    before: str  # the header, and the text from the anchor to the cursor
    after: str
    language: Language
    header: int = field(default=0, compare=False)  # its length
    # The prompt alone shows these. The parser and the text features never see them.
    path: str = ""  # of the file in its project
    snippets: tuple[Snippet, ...] = ()
    sources: Sources | None = field(default=None, compare=False)  # whose n-grams vote, if any do
    instruction: str = ""  # With one, the model writes on as if it were answering that.

    @property
    def left(self) -> str:
        """The cursor's line up to the cursor."""
        return self.before[line_start(self.before, len(self.before)) :]

    @property
    def right(self) -> str:
        """The cursor's line from the cursor on."""
        return self.after[: line_end(self.after, 0)]

    @property
    def below(self) -> str:
        """The lines after the cursor's."""
        return self.after[line_end(self.after, 0) + 1 :]


def window_at(text: str, offset: int, language: Language, anchoring: Anchoring, ahead: int = 0) -> Window:
    """The window at a cursor in text with LF line ends, anchored as it will be `ahead` characters on."""
    after = text[offset : line_end(text, min(offset + _AFTER, len(text)))]
    target = anchoring.target(line_start(text, offset) + ahead)
    if target == 0:
        return Window(text[:offset], after, language)
    start = scan_start(text, target)
    above = text[start : line_end(text, target + _SEARCH)]
    anchor, enclosing = _anchor(above, target - start, language)
    imports = _imports(text[: min(start + anchor, _IMPORTS_WITHIN)], language)
    header = imports + enclosing
    return Window(header + text[start + anchor : offset], after, language, len(header))


def scan_start(text: str, target: int) -> int:
    """The file's start; in a long file, a place within reach that is likely to be outside everything."""
    earliest = target - _LOOK_BACK
    if earliest <= 0:
        return 0
    for pattern in _OUTSIDE:
        if found := re.compile(pattern).search(text, earliest, target):
            return found.end()
    return line_start(text, target)


def _continues(line: Line, language: Language) -> bool:
    """Whether the line goes on with a statement that began above it."""
    innermost = line.brackets[-1][1] if line.brackets else None
    return line.quoted or (innermost is not None and (language.offside or innermost != "{"))


_DEPENDENT = re.compile(r"\s*(?:[.)\]}?:|&+]|(?:else|elif|except|finally|catch|case|default)\b)")


@lru_cache(maxsize=16)
def _anchor(above: str, target: int, language: Language) -> tuple[int, str]:
    """The best line start soon after `target`, and the lines that open what is still open there."""
    lines = scan_lines(above, language)

    def awkwardness(index: int) -> tuple[bool, bool, int, bool]:
        line = lines[index]
        midway = _continues(line, language) or not line.text.strip() or bool(_DEPENDENT.match(line.text))
        return line.quoted, midway, len(indentation(line.text)), bool(lines[index - 1].text.strip())

    candidates = [index for index, line in enumerate(lines) if line.start >= target] or [len(lines) - 1]
    index = min(candidates, key=awkwardness)
    return lines[index].start, _enclosing(lines, index, language)


def _enclosing(lines: list[Line], anchor: int, language: Language) -> str:
    first = lines[anchor]
    statements: list[list[Line]] = []
    if first.quoted:
        while anchor and lines[anchor].quoted:
            anchor -= 1
        first = lines[anchor]
        statements.append([first])
    unclosed = [offset for offset, _ in first.brackets]
    depth = len(indentation(first.text))
    index = anchor
    while index > 0 and (unclosed or depth):
        index -= 1
        last = index
        if unclosed:
            if lines[index].start > unclosed[-1]:
                continue
            # `) {` ends a signature that began on an earlier line.
            while index and any(
                offset not in unclosed for offset, mark in lines[index].brackets if mark != "{"
            ):
                index -= 1
            if index and lines[index].code.strip() == "{":
                index -= 1
            unclosed = [offset for offset in unclosed if offset < lines[index].start]
        elif language.grammar and not language.offside:
            break
        else:
            while index and _continues(lines[index], language):
                index -= 1
            if not lines[index].code.strip() or len(indentation(lines[index].text)) >= depth:
                continue
        depth = len(indentation(lines[index].text))
        statements.append(lines[index : last + 1])
    texts = ["".join(line.text + "\n" for line in statement) for statement in reversed(statements)]
    if sum(map(len, texts)) > _ENCLOSING:
        # A long signature keeps its first and last lines, which hold its name and its brackets.
        texts = [re.sub(r"\n(?s:.*)\n(?=\s*[)\]].*\n\Z)", "\n", text) for text in texts]
    while sum(map(len, texts)) > 2 * _ENCLOSING:
        texts.remove(max(texts, key=len))
    return "".join(texts)


def import_statements(above: str, language: Language) -> tuple[str, ...]:
    """Those near the top of a text."""
    return _import_statements(above[:_IMPORTS_WITHIN], language)


@lru_cache(maxsize=16)
def _import_statements(top: str, language: Language) -> tuple[str, ...]:
    if language.imports is None:
        return ()
    lines, found = scan_lines(top, language), []
    for index, line in enumerate(lines):
        if line.quoted or line.brackets or not re.match(language.imports, line.code):
            continue
        end = index + 1
        while end < len(lines) and (lines[end].brackets or lines[end - 1].text.endswith("\\")):
            end += 1
        if end < len(lines):
            found.append("".join(part.text + "\n" for part in lines[index:end]))
    return tuple(found)


def _imports(top: str, language: Language) -> str:
    found = ""
    for statement in import_statements(top, language):
        if len(found) + len(statement) <= _IMPORTS:
            found += statement
    return found + "\n" if found else ""
