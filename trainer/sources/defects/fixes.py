"""Turn bug fixes into answers: given as two texts, or mined from a repository's history."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caveat.core.alignment import shared_ends
from caveat.core.errors import CaveatError
from caveat.core.files.folders import is_foreign
from caveat.core.files.git import names_from, root_of, run_git
from caveat.core.files.policy import Policy
from caveat.core.files.repository import stored_text
from caveat.core.prompt.layouts import LAYOUTS, PROJECT
from caveat.core.syntax.languages import Language, named, of_file
from caveat.core.syntax.scan import pieces, scan_lines
from caveat.trainer.data.rows import REAL_BUG, WORKING, Answer, AnswerLine, TaskRow
from caveat.trainer.data.task import Task
from caveat.trainer.sources.defects.patches import small_patch

_LINES_BELOW = 20
_FIXES = r"\b(fix(e[sd])?|bug|crash|incorrect|wrong|off.by.one)\b"
_NO_BUG = re.compile(
    r"typo|doc|test|lint|flake|mypy|pyright|ruff|typ(e|ing)|annotat|style|format|spell|comment|warning|import"
    r"|compat|deprecat|message|translat|merge|revert|pep ?8|whitespace|version",
    re.IGNORECASE,
)
_NOT_THE_PRODUCT = re.compile(r"(^|/)(tests?|docs?|examples?|t)/|test", re.IGNORECASE)
# A repository's own settings can name programs for these.
_RUN_NOTHING = "--no-ext-diff", "--no-textconv", "--no-show-signature"
_MOST_CHANGED = 4  # lines, removed and added together


@dataclass(frozen=True)
class BugFix:
    task: Task  # It names the fix, its project and its language.
    buggy: str
    fixed: str
    names: tuple[str, ...] = ()  # in a repository: its file's name then, and each that it has had since


def window_around(rows: Sequence[int], row: int, size: int, rng: random.Random) -> Sequence[int]:
    """So many of the rows, among which this one may stand anywhere."""
    start = max(min(rows.index(row) - rng.randrange(size), len(rows) - size), 0)
    return rows[start : start + size]


def _cropped(text: str, rows: Sequence[int], language: Language) -> tuple[str, int]:
    """The rows with a short window above them and some lines below, and how far that moves them."""
    lines = text.split("\n")
    start = min(sum(len(line) + 1 for line in lines[: rows[0]]), len(text))
    above = LAYOUTS[PROJECT].at_cursor(text, start, language).before
    return above + "\n".join(lines[rows[0] : rows[-1] + _LINES_BELOW]) + "\n", above.count("\n") - rows[0]


def _answer(writer: str, text: str, rows: Sequence[int], wrong: dict[int, int | None], task: Task) -> Answer:
    code, shift = _cropped(text, rows, named(task.language))
    texts = text.split("\n")
    lines = (AnswerLine(row + shift + 1, texts[row], row in wrong, False, wrong.get(row)) for row in rows)
    return Answer(writer, code, None, "", tuple(lines))


def code_rows(text: str, language: Language) -> list[int]:
    return [row for row, line in enumerate(scan_lines(text, language)) if line.code.strip()]


def wrong_rows(fix: BugFix, language: Language) -> dict[int, int | None]:
    """Only the changed stretch is parsed. An import is never the bug, though a fix often needs one."""
    start, end = shared_ends(fix.buggy.split("\n"), fix.fixed.split("\n"))
    (buggy, shift), (fixed, _) = (
        _cropped(text, [start, max(text.count("\n") - end, start)], language)
        for text in (fix.buggy, fix.fixed)
    )
    lines = buggy.split("\n")
    return {
        line - 1 - shift: column
        for line, column in small_patch(buggy, [fixed], language).edits
        if line - 1 - shift >= 0 and not (language.imports and re.match(language.imports, lines[line - 1]))
    }


def row_of(fix: BugFix, size: int, with_fixed: bool = True) -> TaskRow | None:
    """`size` lines of code around the first wrong one. None where the fix changes no code."""
    language = named(fix.task.language)
    wrong = wrong_rows(fix, language)
    code = code_rows(fix.buggy, language)
    first = min(wrong.keys() & set(code), default=None)
    if first is None:
        return None
    rows = window_around(code, first, size, random.Random(fix.task.key))
    answers = [_answer(REAL_BUG, fix.buggy, rows, wrong, fix.task)]
    after = [row for row in code_rows(fix.fixed, language) if row >= rows[0]][:size]
    if with_fixed and after:
        answers.append(replace(_answer(WORKING, fix.fixed, after, {}, fix.task), passed=True))
    return TaskRow(fix.task, tuple(answers))


def _words_and_strings(text: str, language: Language) -> tuple[list[str], list[str]]:
    """Comments are in neither."""
    words, strings, position = [], [], 0
    for piece in pieces(text, language):
        if piece.kind == "string":
            strings.append(text[piece.start : piece.end])
        if piece.kind in ("string", "comment"):
            words += text[position : piece.start].split()
            position = piece.end
    return words + text[position:].split(), strings


def _changes_only_strings(buggy: str, fixed: str, language: Language) -> bool:
    """The same words are not enough, since a fix may change only the indentation."""
    (words, strings), (new_words, new_strings) = (
        _words_and_strings(text, language) for text in (buggy, fixed)
    )
    return words == new_words and strings != new_strings


def _small_fixes(root: Path) -> Iterator[tuple[str, str]]:
    """Each commit, with the name of its file."""
    options = "--no-merges", "--no-renames", "-i", "-E", f"--grep={_FIXES}", "--format=%x00%H %s", "--numstat"
    for entry in os.fsdecode(run_git(root, "log", *_RUN_NOTHING, *options)).split("\0")[1:]:
        (commit, _, subject), counts = entry.partition("\n")[0].partition(" "), entry.partition("\n")[2]
        changes = [
            (int(added), int(removed), path)
            for added, removed, path in re.findall(r"^(\d+)\t(\d+)\t([^\"].*)$", counts, re.MULTILINE)
            if of_file(Path(path)).grammar and not _NOT_THE_PRODUCT.search(path)
        ]
        if len(changes) != 1 or _NO_BUG.search(subject) or not re.search(_FIXES, subject, re.IGNORECASE):
            continue
        added, removed, path = changes[0]
        if added and removed and added + removed <= _MOST_CHANGED:
            yield commit, path


def _later_names(root: Path) -> dict[str, set[str]]:
    """For each name that a file was moved away from, all that it has had since."""
    options = "-z", "--format=", "--name-status", "--find-renames", "--diff-filter=R"
    words, later = names_from(run_git(root, "log", *_RUN_NOTHING, *options)), defaultdict[str, set[str]](set)
    for old, new in zip(words[1::3], words[2::3], strict=True):  # The latest come first.
        later[old] |= {new, *later[new]}
    return later


def fixes_in_history(repository: Path, exclude: Sequence[str] = ()) -> Iterator[BugFix]:
    """Commits that call themselves a fix and change a few lines of one source file, the latest first.

    One that changes only strings is left out, since that is mostly a message or an address. So is a file that
    may not be read under any name that it has had since.
    """
    root = root_of(repository)
    fixes, policy = list(_small_fixes(root)), Policy(tuple(exclude), root)
    later = _later_names(root) if fixes else {}
    names = {path: (path, *sorted(later.get(path, ()))) for _, path in fixes}
    own = (name for some in names.values() for name in some if not any(map(is_foreign, name.split("/"))))
    allowed = set(
        policy.context_among([root / name for name in own if not policy.refusal(root / name)], root)
    )
    for commit, path in fixes:
        if not allowed.issuperset(root / name for name in names[path]):
            continue
        try:
            buggy, fixed = (
                stored_text(root, f"{revision}:{path}", path) for revision in (f"{commit}^", commit)
            )
        except CaveatError:  # It is minified or too large, as in a folder of code.
            continue
        language = of_file(Path(path))
        if not _changes_only_strings(buggy, fixed, language):
            yield BugFix(Task(commit, repository.name, language.name, "", ""), buggy, fixed, names[path])
