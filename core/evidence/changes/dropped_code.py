"""Find a comment such as "... existing code ..." that stands where the change has removed code."""

import re
from collections.abc import Iterator

from caveat.core.evidence.changes.change import WORD, FileChange
from caveat.core.files.repository import Hunk
from caveat.core.records import DROPPED_CODE, Finding
from caveat.core.syntax.scan import scan_lines

_WHAT = (
    r"(?:code|methods?|functions?|implementations?|imports?|logic|file|class(?:es)?|components?|contents?|body|fields"
    r"|routes|tests|cases|props|properties|handlers|setup|config\w*|module|definitions|lines)"
)
_PLACEHOLDER = re.compile(
    rf"(?:\.\.\.|…)\W*$|(?:\.\.\.|…).*\b(?:rest|existing|other|remaining|previous|same|unchanged|more|{_WHAT})\b"
    rf"|(?:the |all |keep |your )*(?:rest|remainder) of (?:the |your |this )?(?:\w+ ){{0,2}}?\w+"
    r"(?: goes| remains| stays| is| are)?"
    r"(?: here| unchanged| the same| as before| as is)?\W*$"
    rf"|(?:the |all |keep |your )*(?:existing|remaining|other|previous|original) (?:\w+ )?{_WHAT}"
    r"(?: go(?:es)?)?(?: here)?\W*$"
    r"|.*\b(?:for brevity|(?:remains?|stays?|left|is|are) (?:unchanged|the same|as before|as is)"
    r"|same as before)\W*$"
    rf"|(?:(?:\w+ ){{0,4}}{_WHAT} )?\W?(?:unchanged|omitted|as before)\W*$",
    re.IGNORECASE,
)
_MOST_WORDS = 12


def _joined(file: FileChange) -> Iterator[Hunk]:
    """A diff keeps blank lines and braces from the removed code, and so cuts one edit into several."""
    current = None
    for hunk in file.hunks:
        if current and not WORD.search("".join(file.lines[current.new.stop : hunk.new.start])):
            current = Hunk(range(current.old.start, hunk.old.stop), range(current.new.start, hunk.new.stop))
        else:
            yield from [current] if current else ()
            current = hunk
    yield from [current] if current else ()


def dropped_code(file: FileChange) -> Iterator[Finding]:
    if not (file.language.is_code and any(hunk.old for hunk in file.hunks) and file.before):
        return
    old, new = (scan_lines("\n".join(lines), file.language) for lines in (file.old_lines, file.lines))
    kept, had = {line.code.strip() for line in new}, {line.text.strip() for line in old}
    for hunk in _joined(file):
        codes = [old[row].code.strip() for row in hunk.old if row < len(old)]
        removed = sum(bool(WORD.search(code)) and code not in kept for code in codes)
        lines = {row: new[row] for row in hunk.new if row < len(new)}
        if removed <= sum(
            bool(WORD.search(line.code.replace("pass", ""))) and line.code.strip() not in codes
            for line in lines.values()
        ):
            continue
        for row, line in lines.items():
            comment = "".join(
                char if char != own else " "
                for char, own in zip(line.text, line.code.ljust(len(line.text)), strict=False)
            )
            said = comment.strip(" \t#/*<!->([")
            if (
                not line.quoted
                and line.text.strip() not in had
                and len(said.split()) <= _MOST_WORDS
                and _PLACEHOLDER.match(said)
            ):
                count = f"{removed} lines" if removed > 1 else "a line"
                message = f"this comment stands in place of {count} of code that the change removes"
                yield Finding(
                    DROPPED_CODE, message, row, len(comment) - len(comment.lstrip()), len(comment.rstrip())
                )
