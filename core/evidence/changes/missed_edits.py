"""Find the last place where a change does not make an edit that it makes in several others."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from caveat.core.edits.candidates import open_sites
from caveat.core.edits.code import VARIABLE, Code
from caveat.core.edits.history import Revision
from caveat.core.edits.lessons import Lesson, lessons_of
from caveat.core.edits.names import names_of
from caveat.core.edits.rules import Rewrite, Rule
from caveat.core.edits.sites import Site
from caveat.core.edits.tokens import WORD
from caveat.core.evidence.changes.versions import Inquiry, later_texts
from caveat.core.records import MISSED_EDIT, Finding
from caveat.core.requests import Edit
from caveat.core.syntax.languages import of_file

_SEVERAL = 3
_MOST_EDITS = 60  # that rules are learnt from


def _words_changed(edit: Edit) -> frozenset[tuple[str, int]]:
    counts = Counter(WORD.findall(edit.new[0]))
    counts.subtract(WORD.findall(edit.old[0]))
    return frozenset((word, count // abs(count)) for word, count in counts.items() if count)


def repeated_edits(inquiry: Inquiry) -> list[Edit]:
    """Lines that lose and gain the same words as several others. Most changes have none, and cost nothing."""
    files = (
        file for file in inquiry.change.files if file.path and file.language.is_code and not file.is_notebook
    )
    edits = [
        edit
        for file in files
        if file.before and inquiry.origin_of(file.place)
        for edit in Revision(str(file.place), file.language, file.before, file.after).edits
        if len(edit.old) == len(edit.new) == 1 and _words_changed(edit)
    ]
    counts = Counter(map(_words_changed, edits))
    return [edit for edit in edits if counts[_words_changed(edit)] >= _SEVERAL][:_MOST_EDITS]


def _is_for_one_line(rule: Rule) -> bool:
    return isinstance(rule, Rewrite) and bool(rule.word) and "\n" not in rule.pattern


def _is_like_an_example(site: Site, lesson: Lesson) -> bool:
    return any(
        (site.role.kinds[:2], site.role.receiver) == (one.site.role.kinds[:2], one.site.role.receiver)
        for one in lesson.examples
    )


def _would_break(site: Site) -> bool:
    """The syntax, or a name that the file still uses."""
    after = site.after()
    return site.breaks_the_syntax() or any(
        after.role_at(*place).use == VARIABLE and not after.is_bound(name, place[0])
        for name in names_of(site, after).gone
        for place in after.places_of(name)
    )


def missed_edits(inquiry: Inquiry) -> Iterator[tuple[Path, str, Finding]]:
    """Each with its file's text. A rule that leaves more than one place was not meant for all."""
    edits = repeated_edits(inquiry)

    @cache
    def files(suffixes: str) -> list[Code]:
        texts = later_texts(inquiry, tuple(suffixes.split()))
        return [Code(str(path), text, of_file(path)) for path, text in texts.items()]

    added, told = {str(file.place): file.added for file in inquiry.change.files}, set()
    for lesson in sorted(lessons_of(edits), key=lambda one: -len(one.examples)):
        count = sum(example.is_whole for example in lesson.examples)
        if count < _SEVERAL or not _is_for_one_line(lesson.rule):
            continue
        if any(example.edit in told for example in lesson.examples):
            continue
        likely = (
            code for code in files(lesson.examples[0].edit.language.suffixes) if lesson.rule.word in code.text
        )
        left = [site for code in likely for site in open_sites(lesson, code, edits)]
        site = left[0] if len(left) == 1 else None
        if site and site.place[0] not in added.get(site.code.path, ()) and _is_like_an_example(site, lesson):
            if _would_break(site):
                continue
            told |= {example.edit for example in lesson.examples}
            (row, start), path = site.place, Path(site.code.path)
            end = max(
                site.tokens.ends[-len(site.right) - 1], site.tokens.ends[site.tokens.starts.index(start, 1)]
            )
            wanted = site.proposal.new[0].strip()
            message = f"the change makes one edit in {count} places, but not here, where it gives `{wanted}`"
            if inquiry.origin_of(path):
                yield path, site.code.text, Finding(MISSED_EDIT, message, row, start, end, certain=False)
