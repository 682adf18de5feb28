"""Cut what the model wrote to the part that fits the document, line by line as it arrives."""

import copy
import re
from dataclasses import dataclass

from caveat.core.syntax.chatter import fence_at, is_talk
from caveat.core.syntax.indent import indent_style
from caveat.core.syntax.languages import Language
from caveat.core.syntax.loops import repeated_tail, runs_away
from caveat.core.syntax.scan import Line, pieces, scan_lines, state_at_end, track
from caveat.core.syntax.suffix import closed_below, line_key, lines_below, meeting_point, only_closers
from caveat.core.syntax.tree import ends_a_definition
from caveat.core.text import indentation

_GOES_ON = re.compile(r"\s*(?:[.)\]}{?:|&+]|(?:else|elif|elsif|except|finally|catch|end|fi|done|esac)\b)")
_END_WORD = re.compile(r"\s*(?:end|fi|done|esac)\b")
_BLANK_RUN = 3


@dataclass(frozen=True)
class FittedLine:
    """The completion's part of one line of the document."""

    text: str
    code: str  # `text`, with spaces in place of comments and docstrings
    start: int  # in what the model wrote
    end: int  # there too: the first character left out, usually the line end


class StopCriteria:
    """Give `feed` the model's text as it grows, until `done`. `lines` then holds what fits."""

    def __init__(
        self, before: str, after: str, language: Language, max_lines: int, headings: tuple[str, ...] = ()
    ) -> None:
        """`headings` are the comments that name files in the prompt. They are no part of the user's code."""
        self._headings, self.cut_short = headings, False
        self.lines: list[FittedLine] = []
        self.done = False
        self._before, self._language, self._max_lines = before, language, max_lines
        self._right = after.partition("\n")[0]
        above = scan_lines(before, language)
        self._row = len(above) - 1
        self._left = above[-1].text
        self._style = indent_style(above + scan_lines(after, language)[1:], language)
        self._state = state_at_end(before, language)
        self._closed_below = closed_below(before, after, above, self._state, language, self._style)
        self._below = lines_below(after, self._style)
        self._base = self._style.width(self._left) if self._left.strip() else None
        self._nested = False
        self._met_right = False

    @property
    def text(self) -> str:
        return self.text_of(len(self.lines))

    def text_of(self, count: int) -> str:
        """The completion, cut after `count` lines."""
        text = "\n".join(line.text for line in self.lines[:count])
        if not text.strip():
            return ""
        # Text right of the cursor stays where the model would have put it.
        return text if self._met_right and count == len(self.lines) else text.rstrip()

    def feed(self, written: str, ended: bool) -> None:
        """`ended` says that the model will write no more, so that its last line is whole."""
        if written.count("\n") + ended > len(self.lines):
            text = self._before + written
            scanned = scan_lines(text, self._language)[self._row :]
            for line in scanned[len(self.lines) : None if ended else -1]:
                if not self.done:
                    self._take(text, line)
        self.done = self.done or ended or runs_away(written.rpartition("\n")[2])

    def as_if_ended(self, written: str) -> "StopCriteria":
        """A copy that takes the unfinished line too."""
        ended = copy.copy(self)
        ended.lines = list(self.lines)
        ended.feed(written, ended=True)
        return ended

    def _take(self, text: str, line: Line) -> None:
        start = max(line.start, len(self._before))
        if (fence := fence_at(text, line, self._language)) is not None and fence >= start:
            self._keep(line, fence)
            self.done = True
            return
        if line.start >= len(self._before) and line.text.startswith(self._headings):
            self.done = True
            return
        closings = self._closings(text, line)
        if self._right.strip():
            columns = [offset - start for offset in closings]
            meeting = meeting_point(text[start : line.end], columns, self._right)
            if meeting is not None:
                self._met_right = self.done = True
                kept = text[start : start + meeting]
                self._keep(
                    line, start + len(kept.rstrip() if self._right[0].isspace() and kept.strip() else kept)
                )
                return
        doubled = next((offset for offset, opener in closings.items() if self._doubles(opener)), None)
        if doubled is not None:
            self._keep(line, doubled)
            self.done = True
            return
        if not line.text[start - line.start :].strip():
            self._keep(line, line.end)
            self.done = sum(not kept.text.strip() for kept in self.lines[-_BLANK_RUN - 1 :]) > _BLANK_RUN
            self.done |= bool(self._right.strip()) and not self._right_closes()
            return
        leaves = self._leaves_construct(text, line)
        closes = (bool(closings) and line.code.lstrip()[:1] in ")]}") or bool(_END_WORD.match(line.code))
        if (leaves and not closes) or self._repeats_below(line) or is_talk(text, line, self._language):
            self.done = True
            return
        self._keep(line, line.end)
        self.done = leaves or (bool(self._right.strip()) and not self._right_closes())
        self._stop_at_loop_or_limit()

    def _keep(self, line: Line, end: int) -> None:
        start = max(line.start, len(self._before))
        text, code = (part[start - line.start : end - line.start] for part in (line.text, line.code))
        if not line.quoted and (self.lines or not self._left.strip()):
            left = "" if self.lines else self._left
            styled = self._style.apply(left + text)
            if styled.startswith(left):
                body = len(indentation(text))
                text = styled[len(left) :]
                code = indentation(text) + code[body:]
        if not self._met_right and not line.quoted and not self._language.prose:
            text = text.rstrip()
        self.lines.append(
            FittedLine(text, code[: len(text)], start - len(self._before), end - len(self._before))
        )

    def _closings(self, text: str, line: Line) -> dict[int, int | None]:
        """Where the line closes something that the completion did not open, and where that was opened."""
        cursor, found = len(self._before), dict[int, int | None]()
        brackets: list[tuple[int, str]] = []
        for piece in pieces(text[: line.end], self._language):
            innermost = brackets[-1][0] if brackets else None
            depth = len(brackets)
            track(brackets, text, piece)
            if piece.end <= max(cursor, line.start):
                continue
            if piece.kind == "close" and (
                innermost is None or (innermost < cursor and len(brackets) < depth)
            ):
                found[piece.start] = innermost
            elif piece.kind == "string" and piece.start < cursor and piece.opener and not piece.missing:
                found[piece.end - len(piece.opener)] = piece.start
        return found

    def _doubles(self, opener: int | None) -> bool:
        # Without a grammar a lone closer may be meant, as in the shell's `case`.
        return self._language.grammar is not None if opener is None else opener in self._closed_below

    def _right_closes(self) -> bool:
        """Whether the text right of the cursor waits for the completion to reach a closer."""
        return only_closers(self._right) and bool(self._state.brackets) and self._right.strip()[0] in ")]}"

    def _inside_own(self, line: Line) -> bool:
        return line.quoted or any(offset >= len(self._before) for offset, _ in line.brackets)

    def _leaves_construct(self, text: str, line: Line) -> bool:
        width = self._style.width(line.text)
        if self._base is None:
            self._base = max(width, self._style.width(self._left))
            return width < self._base
        if line.start < len(self._before):
            return False
        preprocessor = line.text.startswith("#") and self._language.line_comment == "//"
        self._nested |= width > self._base
        if self._inside_own(line) or preprocessor or width > self._base:
            return False
        if width < self._base:
            return True
        if _GOES_ON.match(line.code) or line.text.lstrip().startswith("```"):
            return False
        # A new statement beside the cursor's. It belongs to the same block, unless the cursor stood in the
        # heading of a block, a definition has just ended, or a paragraph at the top level has.
        if self._nested and self._left.strip():
            return True
        if self._base == 0 and not self.lines[-1].text.strip() and self.text:
            return True
        return self._nested and ends_a_definition(text[: line.start], self._row, self._language)

    def _repeats_below(self, line: Line) -> bool:
        own_block = self._inside_own(line) or self._style.width(line.text) > (self._base or 0)
        own_end = self._nested and _END_WORD.match(line.code) and self._style.width(line.text) == self._base
        if own_block or (own_end and not self._left.strip()):
            return False
        return line_key(line.text, self._style) in self._below

    def _stop_at_loop_or_limit(self) -> None:
        filled = [index for index, line in enumerate(self.lines) if line.text.strip()]
        texts = [("" if index else self._left) + self.lines[index].text for index in filled]
        full = len(filled) >= self._max_lines
        repeats = repeated_tail(texts, whole=True) or (repeated_tail(texts, whole=False) if full else 0)
        if not repeats and len(texts) > 2 and len({text.strip() for text in texts[-3:]}) == 1:
            repeats = (
                2 if re.search(r"\w", texts[-1]) and not _END_WORD.match(texts[-1]) else 0
            )  # ever deeper
        if repeats:
            del self.lines[filled[-repeats] :]
        self.cut_short = not self.done and (bool(repeats) or (full and self._max_lines > 1))
        self.done = self.done or full or bool(repeats)
