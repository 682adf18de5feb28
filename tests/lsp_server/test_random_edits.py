"""Marks against a plain model of the document, in which each character knows where it came from."""

import random
import re
from collections import Counter

import pytest
from lsprotocol import types

from caveat.core.records import Completion, Focus, LineRecord, ScoredLine, Thresholds
from caveat.lsp_server import diagnostics
from caveat.lsp_server.document import Document
from caveat.lsp_server.suggestions import Suggestion

UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
ODD = ["é", "🙂", "\x0c", "\u2028", "\x85", "\x0b", "\x1c"]  # Python alone ends a line at the last five.
ENDS = ["\n", "\r\n", "\r"]


class Plain:
    """`owners` has, for each character, the number of the offered line that it was accepted from, or None."""

    def __init__(self, encoding, rng):
        self.encoding, self.rng, self.text, self.owners = encoding, rng, "", []
        self.document = Document(types.TextDocumentItem("file:///a.py", "python", 0, ""), encoding)
        self.history, self.offered = [], 0

    def position(self, offset):
        lines, (codec, size) = re.split(r"\r\n|\r|\n", self.text[:offset]), UNITS[self.encoding]
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // size)

    def places(self):
        return [at for at in range(len(self.text) + 1) if not at or self.text[at - 1 : at + 1] != "\r\n"]

    def lines(self):
        return [found.span(1) for found in re.finditer(r"(?:^|(?<=\n)|(?<=\r)(?!\n))([^\r\n]*)", self.text)]

    def replace(self, start, end, text, owners=None, whole=False):
        change = types.TextDocumentContentChangePartial(
            types.Range(self.position(start), self.position(end)), text
        )
        self.history.append((start, start + len(text), self.text[start:end], self.owners[start:end]))
        self.text = self.text[:start] + text + self.text[end:]
        self.owners[start:end] = owners or [None] * len(text)
        self.document.change(types.TextDocumentContentChangeWholeDocument(self.text) if whole else change)

    def can_undo(self):
        return self.history and {*self.history[-1][:2]} <= {*self.places()}

    def undo(self):
        self.replace(*self.history.pop())
        self.history.pop()

    def edit(self):
        places, rng = self.places(), self.rng
        first = rng.randrange(len(places))
        last = min(first + rng.choice([0, 0, 1, 1, 5, 40 if len(places) < 400 else 200]), len(places) - 1)
        text = "".join(rng.choices(["x", " ", *ODD, *ENDS], k=rng.choice([0, 1, 1, 2, 6])))
        self.replace(places[first], places[last], text, whole=rng.random() < 0.1)

    def accept(self):
        """Some lines on a new line, a word or a line at a time, and often not to the end."""
        rng, (start, _) = self.rng, self.rng.choice(self.lines())
        self.replace(start, start, "é = " + rng.choice(["", ")"]) + "\r\n")
        cursor, row = start + 4, self.position(start).line
        numbers = range(self.offered, self.offered + rng.randint(1, 3))
        self.offered = numbers.stop
        words = [[f"a{n}", f" b{n}{rng.choice(ODD)}c{n}", f" d{n}"] for n in numbers]
        lines = []
        for index, (number, own) in enumerate(zip(numbers, words, strict=True)):
            left = "" if index else "é = "
            record = LineRecord(
                row + index + 1, left + "".join(own), 0.9, True, number, "uncertain", "unaware"
            )
            lines.append(
                ScoredLine(
                    record, len(left), len(record.text), Focus(len(left), len(record.text)), 0.9, Thresholds()
                )
            )
        completion = Completion("\n".join(map("".join, words)), tuple(lines))
        self.document.suggest(Suggestion(numbers.start, completion, False, row, 4, "", ""))
        end = rng.choice(ENDS)
        parts = [
            (end * bool(n > numbers.start and not at) + word, n)
            for n, own in zip(numbers, words, strict=True)
            for at, word in enumerate(own)
        ]
        parts = parts[: rng.choice([len(parts), rng.randint(1, len(parts))])]
        accepted = {number for _, number in parts}
        while parts:
            taken, parts = parts[: (count := rng.randint(1, len(parts)))], parts[count:]
            text = "".join(word for word, _ in taken)
            self.replace(cursor, cursor, text, [number for word, number in taken for _ in word])
            cursor += len(text)
        self.document.withdraw_suggestions()
        return accepted

    def squiggles(self):
        """Each marked line's number and whole text, once its squiggle is seen to cover its own code."""
        found, lines, (codec, size) = {}, self.lines(), UNITS[self.encoding]
        for tracked in self.document.tracked_lines.live:
            line = diagnostics.as_it_stands(tracked, "balanced")
            record, (diagnostic,) = line.record, diagnostics.diagnostics_of(line, self.document.text)
            begin, end = lines[diagnostic.range.start.line]
            data = self.text[begin:end].encode(codec)
            first, last = (
                begin + len(data[: one.character * size].decode(codec))
                for one in (diagnostic.range.start, diagnostic.range.end)
            )
            assert self.text[begin:end] == record.text
            assert record.probability in self.owners[first:last]
            assert re.fullmatch(
                rf"a{record.probability}( b\d+.c\d+( d\d+)?)?", self.text[first:last], re.DOTALL
            )
            assert record.probability not in found
            found[record.probability] = record.text
        return found

    def standing(self, marked):
        """Those of the marked lines that are still there as they were."""
        texts = {self.text[start:end] for start, end in self.lines()}
        return {number: text for number, text in marked.items() if text in texts}


@pytest.mark.parametrize("encoding", UNITS)
@pytest.mark.parametrize("steps", [600, pytest.param(2000, marks=pytest.mark.long)])
def test_no_squiggle_is_on_a_wrong_line_and_none_is_lost(encoding, steps):
    rng = random.Random(encoding)
    plain, done = Plain(encoding, rng), Counter()
    for _ in range(steps):
        before, step = (
            plain.squiggles(),
            rng.choices(["edit", "accept", "undo", "edit and undo"], [5, 2, 1, 2])[0],
        )
        if step == "accept":
            assert plain.accept() <= plain.squiggles().keys()
        elif step != "undo":
            plain.edit()
            done["marks lost to edits"] += len(before.keys() - plain.squiggles().keys())
        assert plain.standing(before).items() <= plain.squiggles().items()
        if step.endswith("undo") and plain.can_undo():
            plain.undo()
            assert step == "undo" or before.items() <= plain.squiggles().items()
            done[step] += 1
        assert plain.document.text.whole() == re.sub(r"\r\n?", "\n", plain.text)
    assert min(done.values()) > steps // 20
