"""Describe each line of a long text in one array, without a parser, which would take seconds and gigabytes.

The text is scanned in blocks. After an edit, only the blocks that changed are scanned again.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cache

import numpy as np

from caveat.core.syntax.languages import Language
from caveat.core.text import line_end

_BLOCK = 16_000  # characters
_JOINT = "\x01"  # It marks a line that begins inside a string or a comment.
_BRACKETS = np.zeros(256, np.int8)
_BRACKETS[list(b"([{")], _BRACKETS[list(b")]}")] = 1, -1


class Trait(IntFlag):
    CODE = auto()
    JOINED = auto()  # to the line above, by a string, a comment or a backslash
    DEPENDENT = auto()  # Its first word or sign goes on with the statement above.
    ENDS = auto()  # A statement can end with it.
    COMMA = auto()  # It ends with one.
    DECORATOR = auto()
    IMPORT = auto()
    TYPE = auto()  # It opens a class or the like.
    TRANSPARENT = auto()  # It opens a block whose names may be seen from outside, such as a namespace.
    UNBRACKETED = auto()  # It cannot stand inside brackets.
    IF = auto()  # This and the next two are directives of the C preprocessor.
    ELSE = auto()
    ENDIF = auto()


_CODE, _ENDS, _COMMA = Trait.CODE.value, Trait.ENDS.value, Trait.COMMA.value  # Plain numbers are faster.
_LINE = np.dtype(
    [
        ("length", np.int32),  # with its line end
        ("indent", np.int32),
        ("opens", np.int32),  # brackets, less those that it closes
        ("closes", np.int32),  # of the brackets that are open where it begins
        ("traits", np.int32),
        ("name", np.int64),  # the hash of what it seems to define
    ]
)

_PYTHON_NAME = (
    r"^(?:(?:async )?def|class|type) +(\w+)|^(?:self|cls)(\.\w+) *(?::|=(?!=))|^(\w+) *(?:[:,]|=(?!=))"
)
_GO_NAME = r"^(?:func (?:\([^)]*\) *)?|type |var |const |)(\w+)"
_OTHER_NAME = (
    r"^this(\.\w+) *=(?!=)|\(\*(\w+)\)|(?<![\w$.@])(?:(?:class|interface|record|trait|type|define) +(\w+)"
    r"|(?:struct|union|enum) +(\w+) *(?:[{:]|implements|$)|([\w$]++)[?!]? *(?:[(=;,\[]|:(?!:)|$))"
)
_TYPE_ARGUMENTS = re.compile(r"<[\w$ ,.?:\[\]]*(?:<[\w$ ,.?:\[\]]*>[\w$ ,]*)*>|\[\]")
_DEPENDENT = r"[.{?:|&+=>]|(?:else|elif|except|finally|catch|extends|implements|throws)\b"
_TYPE = r"(?:[^(=]* )?(?:class|struct|interface|union|record|trait|impl|type)(?: +[\w$<{][^;]*)?$"
_TRANSPARENT = r'(?:\w+ )*?(?:(?:namespace|enum|mod|declare|if|try|with)\b|extern ""|(?:const|var|type) \()'
_DIRECTIVES = {Trait.IF: r"# *if", Trait.ELSE: r"# *el", Trait.ENDIF: r"# *endif"}


@dataclass(frozen=True, eq=False)
class Block:
    """Whole lines that begin and end outside every string and comment."""

    text: str
    lines: np.ndarray
    names: list[str]  # what each line seems to define, or nothing. An attribute has a dot before it.


@cache
def _literals(language: Language) -> re.Pattern[str]:
    """Comments and strings. One that may span lines and is not closed runs to the end."""
    block, line = language.block_comment, language.line_comment
    patterns = [
        *([rf"{re.escape(block[0])}(?s:.*?)(?:{re.escape(block[1])}|\Z)"] if block else []),
        *([rf"{re.escape(line)}.*"] if line else []),
        *([language.literals] if language.literals else []),
        *(rf"{q}(?:[^\\{q[0]}]++|\\(?s:.)|(?!{q}){q[0]})*+(?:{q}|\\?\Z)" for q in language.long_quotes),
        *(rf"{q}(?:[^\\\n{q}]++|\\(?s:.))*+{q}" for q in language.quotes),
    ]
    return re.compile("|".join(patterns), re.MULTILINE)


def code_in(text: str, language: Language) -> str:
    """With the same lines, but without comments, and with every string empty."""
    comments = tuple(filter(None, (language.line_comment, *(language.block_comment or ())[:1])))

    def emptied(literal: re.Match[str]) -> str:
        breaks = f"\n{_JOINT}" * literal[0].count("\n")
        return breaks if literal[0].startswith(comments) else f'"{breaks}"'

    return _literals(language).sub(emptied, text)


@cache
def _patterns(language: Language) -> list[tuple[int, re.Pattern[str]]]:
    """For the start of a line of code."""
    patterns = {Trait.DEPENDENT: _DEPENDENT, Trait.TYPE: _TYPE, Trait.TRANSPARENT: _TRANSPARENT}
    patterns |= {Trait.DECORATOR: r"@(?!.*[;}]$)", Trait.JOINED: _JOINT}
    patterns |= {Trait.IMPORT: language.imports} if language.imports else {}
    patterns |= {Trait.UNBRACKETED: r"(?:async def|def|class) "} if language.offside else {}
    patterns |= _DIRECTIVES if language.name in ("c", "cpp") else {}
    return [(trait.value, re.compile(pattern)) for trait, pattern in patterns.items()]


def _described(code: str, language: Language) -> tuple[int, str]:
    """The traits and the defined name of a line of code without its indentation."""
    if not code:
        return 0, ""
    traits = sum(trait for trait, pattern in _patterns(language) if pattern.match(code))
    if language.name in ("c", "cpp", "java", "rust"):
        ends = code[-1] in ";{}" or (code[0] == "#" and language.name != "rust")
    else:
        ends = (
            code[-1] not in ",=+-/&|.?:<\\"
            and not code.endswith("=>")
            and code not in ("var", "let", "const")
        )
    traits |= (_ENDS if ends else _COMMA if code[-1] == "," else 0) | (_CODE if code != _JOINT else 0)
    found = _name_pattern(language.name).search(_TYPE_ARGUMENTS.sub(" ", code))
    name = sys.intern(found[found.lastindex or 0]) if found else ""
    return traits, name


@cache
def _name_pattern(language: str) -> re.Pattern[str]:
    return re.compile({"python": _PYTHON_NAME, "go": _GO_NAME}.get(language, _OTHER_NAME))


def _scanned(text: str, code: str, language: Language) -> Block:
    """Both end with a line end."""
    codes = code.split("\n")[:-1]
    stripped = [line.strip() for line in codes]
    described = {line: _described(line, language) for line in set(stripped)}
    lines = np.zeros(len(codes), _LINE)
    lines["traits"], names = zip(*map(described.__getitem__, stripped), strict=True)
    lines["name"] = list(map(hash, names))
    lines["length"] = [len(line) + 1 for line in text.split("\n")[:-1]]
    lines["indent"] = [len(line) - len(line.lstrip()) for line in codes]
    characters = np.frombuffer(code.encode("ascii", "replace"), np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    depths = _BRACKETS[characters].cumsum()
    before = np.append(0, depths[ends[:-1]])
    lines["opens"] = depths[ends] - before
    lines["closes"] = np.maximum(before - np.minimum.reduceat(depths, np.append(0, ends[:-1] + 1)), 0)
    lines["traits"][1:][characters[ends[:-1] - 1] == ord("\\")] |= Trait.JOINED.value
    return Block(text, lines, list(names))


def _block_at(text: str, start: int, stop: int, language: Language) -> Block:
    """It ends at `stop` or before, unless a string or a comment is open there."""
    end = min(line_end(text, start + _BLOCK) + 1, stop)
    while True:
        code = code_in(text[start:end], language)
        if code.endswith("\n") and (not code.endswith("\\\n") or end == len(text)):
            return _scanned(text[start:end], code, language)
        if end == len(text):
            return _scanned(text[start:], code.rpartition("\n")[0] + "\n", language)
        end = min(line_end(text, 2 * end - start) + 1, len(text))


def blocks_of(text: str, language: Language, earlier: Sequence[Block] = ()) -> list[Block]:
    """`earlier` are those of another version of the text. The last block has one more line end."""
    text += "\n"
    unchanged, position = dict[int, Block](), 0
    for block in earlier[:-1]:  # The last may have ended inside a string.
        if not text.startswith(block.text, position):
            break
        unchanged[position] = block
        position += len(block.text)
    start = len(text)
    for block in reversed(earlier):
        if start - len(block.text) < position or not text.endswith(block.text, 0, start):
            break
        start -= len(block.text)
        if start == 0 or text[start - 1] == "\n":
            unchanged[start] = block
    blocks, position = [], 0
    while position < len(text):
        if position in unchanged:
            blocks.append(unchanged[position])
        else:
            stop = min((start for start in unchanged if start > position), default=len(text))
            blocks.append(_block_at(text, position, stop, language))
        position += len(blocks[-1].text)
    return blocks
