"""The checked lines, coloured by risk, as one HTML page that needs no other file and runs no script."""

from collections.abc import Iterator
from html import escape

from caveat.core.checking.report import CheckedFile, Report
from caveat.core.records import ScoredLine
from caveat.core.text import printable
from caveat.core.wording import statement, with_advice

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Caveat: the lines to check first</title>
<style>
  :root { color-scheme: light dark }
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
  h1 { font-size: 1.4rem } h2 { font-size: 1.05rem; margin-top: 2rem; overflow-wrap: anywhere }
  table { border-collapse: collapse; width: 100%; font: 13px/1.45 ui-monospace, monospace; tab-size: 4 }
  td { padding: 0 0.5rem; vertical-align: top; white-space: pre-wrap; overflow-wrap: anywhere }
  td:not(:last-child) { width: 1%; text-align: right; white-space: nowrap; opacity: 0.7 }
  .flagged { font-weight: bold; box-shadow: inset 3px 0 #d55e00 }
  .note td { font: italic 13px/1.45 system-ui, sans-serif; padding-bottom: 0.3rem }
</style>
"""
_LISTED = 20


def _text(text: str) -> str:
    return escape(printable(text))


def _row(anchor: str, number: str, text: str, line: ScoredLine | None) -> str:
    if line is None:
        return f"<tr><td>{number}<td><td>{_text(text)}"
    flagged, start, end = (
        line.record.flagged or line.record.suspect,
        line.problems[0].start,
        line.problems[0].end,
    )
    heat = min(line.score / max(line.thresholds.strict, 1e-3), 1.0)
    kind = ' class="flagged"' * line.record.flagged
    code = (
        f"{_text(text[:start])}<u>{_text(text[start:end])}</u>{_text(text[end:])}" if flagged else _text(text)
    )
    row = f'<tr id="{anchor}"{kind} style="background: rgb(230 110 0 / {0.4 * heat:.2f})">'
    row += f"<td>{number}<td>{line.score:.0%}<td>{code}"
    note = " ".join(with_advice(line, problem) for problem in line.problems)
    return row + (f'\n<tr class="note"><td><td><td>{_text(note)}' if flagged else "")


def _section(index: int, file: CheckedFile) -> Iterator[str]:
    yield f"<h2>{_text(file.path)}</h2>\n<table>"
    scored = {line.record.line: line for line in file.lines}
    for row, text in file.shown.items():
        if row and row - 1 not in file.shown:
            yield "<tr><td>⋮<td><td>"
        number = ":".join(map(str, file.positions[row].values()))
        yield _row(f"f{index}-{row + 1}", number, text, scored.get(row + 1))
    yield "</table>"


def heat_map(checked: Report) -> str:
    flagged = [
        (index, line)
        for index, file in enumerate(checked.files)
        for line in file.lines
        if line.record.flagged or line.record.suspect
    ]
    flagged.sort(key=lambda pair: (pair[1].record.flagged, pair[1].score), reverse=True)
    parts = [
        f"{_HEAD}<h1>{checked.summary}</h1>",
        f"<p>Read by {_text(checked.served_by.reader)}",
        f"with the detector {_text(checked.served_by.detector)}. ",
        "A line without a mark may still be wrong.</p>\n<ol>",
        *(
            f'<li><a href="#f{index}-{line.record.line}">'
            f"{_text(checked.files[index].location(line))}</a> {_text(statement(line, line.problems[0]))}"
            for index, line in flagged[:_LISTED]
        ),
        "</ol>",
        *(f"<p>{_text(gap)}</p>" for gap in checked.gaps),
        *(part for index, file in enumerate(checked.files) if file.lines for part in _section(index, file)),
    ]
    # As character references, so that the terminal's encoding does not matter.
    return "\n".join([*parts, "</html>"]).encode("ascii", "xmlcharrefreplace").decode()
