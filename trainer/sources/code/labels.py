"""Label what the model wrote at a cut point against what the author wrote there."""

from caveat.core.alignment import shared_ends
from caveat.core.labels.diff import label_completion
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.syntax.scan import scan_lines
from caveat.core.syntax.validity import breaking_line
from caveat.trainer.data.rows import LabelledLine, Sample
from caveat.trainer.sources.code.cuts import Cut


def _first_difference(written: str, wanted: str) -> int | None:
    """To the letter, even in a line that counts as right: a typist would not accept another name or quote."""
    return None if written == wanted else shared_ends(written, wanted)[0]


def labelled(cut: Cut, decoder: CompletionDecoder) -> Sample:
    window, state, text = decoder.window, decoder.state, decoder.stop.text
    before, language, row = window.before, window.language, window.before.count("\n")
    lines: list[LabelledLine] = []
    if text:
        labels = label_completion(before, text + cut.right, cut.reference + cut.right, language)
        wrong = {label.line - 1 - row: label.hallucinated for label in labels}
        broken = breaking_line(before, text, language)
        authors = scan_lines(before + cut.reference, language)[row:]
        wanted = [line.code[max(len(before) - line.start, 0) :].rstrip() for line in authors]
        wanted = [code for code in wanted if code.strip()]
        for index, line in enumerate(decoder.stop.lines):
            if not line.code.strip() or index not in wrong:
                continue
            in_step = len(lines) < len(wanted) and not any(earlier.hallucinated for earlier in lines)
            exact = (
                in_step
                and all(earlier.exact for earlier in lines)
                and line.code.rstrip() == wanted[len(lines)]
            )
            # A line can also be wrong for what the model left out at the end of the cursor's line.
            hallucinated = wrong[index] or (not lines and wrong.get(0, False))
            wrong_at = _first_difference(line.code.rstrip(), wanted[len(lines)]) if in_step else None
            exact = exact and not hallucinated
            lines.append(LabelledLine(index, line.text, hallucinated, exact, wrong_at, index == broken))
    tokens = tuple(step.id for step in state.steps)
    return Sample(
        cut.offset,
        window.after,
        cut.max_lines,
        cut.reference,
        state.text,
        state.ended,
        tokens,
        tuple(lines),
        tuple(step.vote for step in state.steps if step.vote),
    )
