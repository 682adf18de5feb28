"""Turn one edit into every rule that may have been meant, from the most literal to the most general."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from caveat.core.alignment import shared_ends
from caveat.core.edits.patterns import ANY, NAME, TERM, VALUE, Hole, Item, Template, relative
from caveat.core.edits.rules import (
    WIDEST_LINE,
    Deletion,
    Insertion,
    Respelling,
    Rewrite,
    Rule,
    Splice,
    parts_of,
)
from caveat.core.edits.tokens import END, QUOTES, WORD, Tokens, is_word, tokens_of
from caveat.core.files.repository import Hunk
from caveat.core.text import indentation

_MOST_LINES, _MOST_SPLICES, _MOST_HOLES, _MOST_COPIED = 8, 8, 6, 3
_REACH = 4  # tokens, within which a word is a neighbour
Numbers = Mapping[str, int]  # of the words that become numbered holes


def differences(old: Tokens, new: Tokens) -> list[Hunk]:
    start, end = shared_ends(old.texts, new.texts)
    ours, theirs = (one.texts[start : len(one.texts) - end] for one in (old, new))
    return [
        Hunk(range(start + a, start + b), range(start + c, start + d))
        for kind, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
        if kind != "equal"
    ]


def _groups(found: Sequence[Hunk], old: Tokens, new: Tokens) -> Iterator[Sequence[Hunk]]:
    """All differences together, and each on its own, or with those that close its brackets."""
    yield found
    start, depth = 0, 0
    for index, hunk in enumerate(found):
        depth += sum(new.steps[at] for at in hunk.new) - sum(old.steps[at] for at in hunk.old)
        if depth == 0:
            yield found[start : index + 1]
            start = index + 1


def _exact(tokens: Tokens, span: range, numbers: Numbers) -> list[Item]:
    return [
        Hole(NAME, numbers[text]) if text in numbers else text
        for text in tokens.texts[span.start : span.stop]
    ]


def _begins_an_operand(tokens: Tokens, at: int) -> bool:
    """The brackets of a call or a subscript do not."""
    text, follows_one = tokens.texts[at], is_word(tokens.texts[at - 1]) or tokens.steps[at - 1] < 0
    return is_word(text) or text in QUOTES or (tokens.steps[at] > 0 and not follows_one)


def _with_holes(tokens: Tokens, span: range, numbers: Numbers) -> list[Item]:
    """For tokens that the edit keeps: each operand, or list of them, may be any other."""
    items, at = list[Item](), span.start
    while at < span.stop:
        end = other = at
        while other < span.stop and _begins_an_operand(tokens, at):
            closer = tokens.closer_of(other)
            if closer is None or closer >= span.stop or tokens.steps[other] < 0:
                break
            if any(text in numbers or text == "\n" for text in tokens.texts[other : closer + 1]):
                break
            end = closer + 1 if closer > other or is_word(tokens.texts[other]) else end
            other = closer + 1
        items += [Hole(ANY)] if end > at else _exact(tokens, range(at, at + 1), numbers)
        at = max(end, at + 1)
    return items


def _loose(tokens: Tokens, span: range, numbers: Numbers) -> list[Item]:
    """For tokens that the edit removes: values, and what stands in brackets, may be any others."""
    items, at = list[Item](), span.start
    while at < span.stop:
        items += _exact(tokens, range(at, at + 1), numbers)
        end, closer = at + 1, tokens.closer_of(at)
        if tokens.texts[at] in ("=", ":"):
            while (
                end < span.stop and tokens.texts[end] not in (",", ";", "\n", END) and tokens.steps[end] >= 0
            ):
                end = (tokens.closer_of(end) or len(tokens.texts)) + 1
        elif closer is not None:
            end = max(closer, end)
        if end > span.stop or any(text in numbers or text == "\n" for text in tokens.texts[at + 1 : end]):
            end = at + 1
        items += [Hole(ANY if tokens.steps[at] > 0 else VALUE)] if end > at + 1 else []
        at = end
    return items


def _contexts(tokens: Tokens, span: range) -> Iterator[tuple[list[Item], list[Item]]]:
    """What may have to stand before the changed tokens, and after them."""
    texts = tokens.texts
    left, right = (
        [Hole(NAME) if is_word(text) else text] for text in (texts[span.start - 1], texts[span.stop])
    )
    yield from (([], []), (left, right))
    words = [at for at, text in enumerate(texts) if is_word(text)]
    for at in [at for at in words if span.start - _REACH <= at < span.start][-1:]:
        yield [*texts[at : span.start]], []
    for at in [at for at in words if span.stop <= at < span.stop + _REACH][:1]:
        yield [], [*texts[span.stop : at + 1]]
    # Anywhere among the arguments of the same function, or in a line that begins with the same word.
    opener, last = (
        tokens.opener_around(span.start),
        [] if isinstance(left[0], Hole) or tokens.steps[span.start - 1] else left,
    )
    if opener is not None and is_word(texts[opener - 1]):
        yield (
            [*texts[opener - 1 : opener + 1], *([Hole(ANY), *last] if opener + 1 < span.start else [])],
            right,
        )
    if 1 < (head := next(iter(words), len(texts)) + 1) < span.start:
        yield [*texts[:head], *_with_holes(tokens, range(head, span.start), {})], right


def _template(text: str, numbers: Numbers, indent: str) -> Template:
    first, *later = text.split("\n")
    text, parts, done = (
        "\n".join([first, *(relative(line + ".", indent)[:-1] for line in later)]),
        list[str | int](),
        0,
    )
    for word in WORD.finditer(text):
        if word[0] in numbers:
            parts, done = [*parts, text[done : word.start()], numbers[word[0]]], word.end()
    return *parts, text[done:]


def _splice(old: str, new: str, hunk: Hunk, items: range, numbers: Numbers) -> Splice:
    """White space that the edit leaves as it was is left as it is."""
    gone, come = (
        text[tokens_of(text).ends[span.start - 1] : tokens_of(text).starts[span.stop]]
        for text, span in ((old, hunk.old), (new, hunk.new))
    )
    keeps_left = indentation(gone) == indentation(come)
    keeps_right = indentation(gone[::-1]) == indentation(come[::-1])
    if keeps_left and not (hunk.old and hunk.new):
        keeps_right = False
    come = come.lstrip(" \t") if keeps_left else come
    come = come.rstrip(" \t") if keeps_right else come
    return Splice(items, _template(come, numbers, indentation(old)), (not keeps_left, not keeps_right))


def _copied(source: Tokens, new_words: Sequence[str]) -> Numbers:
    """The words that an edit takes from the code that is there."""
    words = [
        word
        for word in dict.fromkeys(new_words)
        if is_word(word) and word in source.texts and word not in ("self", "this")
    ]
    return {word: number for number, word in enumerate(words, 1)} if len(words) <= _MOST_COPIED else {}


def _at_edges(items: list[Item]) -> tuple[Item, ...]:
    """With nothing to bound it, a hole takes one operand."""
    return tuple(
        Hole(TERM) if item == Hole(ANY) and at in (0, len(items) - 1) else item
        for at, item in enumerate(items)
    )


def _rewrites(old: str, new: str, group: Sequence[Hunk]) -> Iterator[Rewrite]:
    tokens, reindents = tokens_of(old), relative(indentation(new) + ".", indentation(old))[:-1]
    copied = _copied(tokens, [tokens_of(new).texts[at] for hunk in group for at in hunk.new])
    styles = [
        (_exact, _exact, {}),
        (_with_holes, _exact, {}),
        (_with_holes, _loose, {}),
        (_with_holes, _exact, copied),
    ]
    for kept, removed, numbers in styles:
        sources = [tokens.texts.index(word) for word in numbers]
        start, stop = group[0].old.start, group[-1].old.stop
        span = range(min([start, *sources]), max([stop, *(at + 1 for at in sources)]))
        items, spans = kept(tokens, range(span.start, start), numbers), []
        for hunk, end in zip(group, [*(one.old.start for one in group[1:]), span.stop], strict=True):
            first, items = len(items), [*items, *removed(tokens, hunk.old, numbers)]
            spans.append((first, len(items)))
            items += kept(tokens, range(hunk.old.stop, end), numbers)
        for left, right in _contexts(tokens, span):
            splices = (
                _splice(old, new, hunk, range(len(left) + first, len(left) + last), numbers)
                for hunk, (first, last) in zip(group, spans, strict=True)
            )
            yield Rewrite(_at_edges([*left, *items, *right]), tuple(splices), reindents)


def _respellings(old: str, new: str) -> Iterator[Respelling]:
    gone, come = parts_of(old), parts_of(new)
    start, end = shared_ends(gone, come)
    for one, other in ((gone, come), (gone[start : len(gone) - end], come[start : len(come) - end])):
        if one != other and other and len("".join(one)) > 2:
            yield Respelling(one, other)


def _in_place(old: str, new: str) -> Iterator[Rule]:
    before, after = tokens_of(old), tokens_of(new)
    if 0 < len(found := differences(before, after)) <= _MOST_SPLICES:
        for group in dict.fromkeys(map(tuple, _groups(found, before, after))):
            yield from _rewrites(old, new, group)
        for hunk in (hunk for hunk in found if len(hunk.old) == len(hunk.new) == 1):
            yield from _respellings(before.texts[hunk.old[0]], after.texts[hunk.new[0]])


def _line_patterns(text: str, numbers: Numbers) -> Iterator[list[Item]]:
    """The very line; one like it with other values; and one that begins like it."""
    tokens = tokens_of(text)
    whole = range(len(tokens.texts))
    head = next(
        (at + 1 for at, token in enumerate(tokens.texts) if token in ("(", "=", ":", "import")),
        len(whole) - 1,
    )
    yield from (style(tokens, whole, numbers) for style in (_exact, _loose))
    yield [*_exact(tokens, range(head), numbers), *_with_holes(tokens, whole[head:], numbers)]


def _insertions(new: Sequence[str], above: str, below: str) -> Iterator[Insertion]:
    for beside, is_below in ((above, True), (below, False)):
        text = "\n".join(relative(line, indentation(beside)) for line in new)
        for numbers in ({}, _copied(tokens_of(beside), WORD.findall(text))) if beside.strip() else ():
            for pattern in _line_patterns(beside, numbers):
                yield Insertion(tuple(pattern), _template(text, numbers, ""), is_below)


@lru_cache(maxsize=256)
def rules_of(old: tuple[str, ...], new: tuple[str, ...], above: str, below: str) -> tuple[Rule, ...]:
    """`above` and `below` are the lines around those that were changed."""
    if max(len(old), len(new)) > _MOST_LINES or max(map(len, (*old, *new, above, below))) > WIDEST_LINE:
        return ()
    gone, come = "\n".join(old), "\n".join(new)
    found: Iterator[Rule]
    if gone.strip() and come.strip():
        found = _in_place(gone, come)
    elif gone.strip():
        found = (Deletion(tuple(pattern)) for pattern in _line_patterns(gone, {}))
    else:
        found = _insertions(new, above, below) if come.strip() and not old else iter(())
    return tuple(rule for rule in dict.fromkeys(found) if rule.needs and rule.holes <= _MOST_HOLES)
