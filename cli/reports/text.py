"""The findings, each with its code and a mark under the word; the suspects; and the gaps."""

from rich.text import Text

from caveat.cli.terminal import show, underline
from caveat.core.checking.report import CheckedFile, Report
from caveat.core.records import ScoredLine
from caveat.core.text import printable
from caveat.core.wording import advice, percentage, statement, with_advice


def _show_list(title: str, lines: list[tuple[CheckedFile, ScoredLine]]) -> None:
    if not lines:
        return
    show(Text(title, "bold"))
    for file, line in lines:
        place = f"  {'' if line.complaints else percentage(line):>3}  {printable(file.location(line))}  "
        show(Text.assemble((place, "dim"), printable(line.record.text.strip())))
        if line.record.suspect and (line.extent or line.complaints):
            show(Text(f"       {with_advice(line, line.problems[0])}", "dim"))
    show("")


def show_text(checked: Report, top: int | None) -> None:
    for file, line in checked.flagged:
        code, number = line.record.text[line.start :].rstrip(), str(file.position(line)["line"])
        for problem in line.problems:
            start, end, said, help = (
                problem.start,
                problem.end,
                statement(line, problem),
                advice(line, problem),
            )
            margin, marks = " " * len(number), underline(code, max(start - line.start, 0), end - line.start)
            show(Text.assemble((printable(f"{file.location(line)}:{start + 1}: "), "bold"), said))
            show(Text.assemble((f"  {number} | ", "blue"), printable(code)))
            show(Text.assemble((f"  {margin} | ", "blue"), (marks, "red")))
            show(Text.assemble((f"  {margin} = ", "blue"), help, "\n") if help else "")
    _show_list("Worth a look:", checked.suspects)
    _show_list("Not flagged, but most worth reading:", checked.worth_reading(top or 0))
    for gap in checked.gaps:
        show(Text(printable(gap), "yellow"))
    show(checked.summary)
