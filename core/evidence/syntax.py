"""Name the token at which a text stops being a program."""

import re
from functools import lru_cache

from caveat.core.records import SYNTAX, Finding
from caveat.core.syntax.languages import Language
from caveat.core.syntax.validity import first_error
from caveat.core.text import line_start

_TOKEN = re.compile(r"\w{1,40}|\S")


@lru_cache(maxsize=1)  # A check asks once for each chunk.
def syntax_error(text: str, language: Language) -> Finding | None:
    """Only the first: what a parser makes of the text after it proves nothing."""
    offset = first_error(text, language)
    token = None if offset is None else _TOKEN.match(text, offset)
    if token is None:
        return None
    start = token.start() - line_start(text, token.start())
    message = f"syntax error: '{token[0]}' cannot stand here"
    return Finding(SYNTAX, message, text.count("\n", 0, offset), start, start + len(token[0]))
