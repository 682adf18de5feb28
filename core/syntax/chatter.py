"""Recognise where an instruction-tuned model talks, or leaves a placeholder, in place of code."""

import re

from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line, state_at_end
from caveat.core.syntax.validity import first_error

_SENTENCE = re.compile(r"\s*(?:[A-Z][a-z']*[,!]?|I'm)(?: [\w'`]+[,.!]?){2}")
_PHRASE = re.compile(
    r"\s*(?:(?:Sure|Certainly|Of course)[,!.]|Here(?: is| are|'s) |This (?:code|function) \w)"
)
_PLACEHOLDER = re.compile(
    r"(?:pass|\.\.\.|(?:raise|throw|panic)\b[^;\n]*"
    r"(?i:(?:not ?|un)implemented|UnsupportedOperation|TODO)[^;]*"
    r"|(?:todo|unimplemented)!\(.*\))[;}\s]*"
)


def is_placeholder(code: str) -> bool:
    """Whether a body, without its comments, only stands in for one."""
    return bool(_PLACEHOLDER.fullmatch(code.strip()))


def fence_at(text: str, line: Line, language: Language) -> int | None:
    """The offset of a Markdown fence on this line of code."""
    column = line.text.find("```")
    if column < 0 or language.prose or state_at_end(text[: line.start + column], language).inside:
        return None
    return line.start + column


def is_talk(text: str, line: Line, language: Language) -> bool:
    if language.prose or line.quoted:
        return False
    if _PHRASE.match(line.code):
        return True
    if not _SENTENCE.match(line.code):
        return False
    error = first_error(text[: line.end], language)
    return error is not None and error >= line.start
