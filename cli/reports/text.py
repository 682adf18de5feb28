"""The findings, each with its code and a mark under the word; the lines most worth reading; and the gaps."""

from rich.text import Text

from caveat.cli.terminal import show, underline
from caveat.core.checking.report import Report
from caveat.core.text import printable
from caveat.core.wording import advice, percentage, statement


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
    if others := checked.worth_reading(top):
        show(Text("Not flagged, but most worth reading:", "bold"))
        for file, line in others:
            place = f"  {percentage(line):>3}  {printable(file.location(line))}  "
            show(Text.assemble((place, "dim"), printable(line.record.text.strip())))
        show("")
    for gap in checked.gaps:
        show(Text(printable(gap), "yellow"))
    show(checked.summary)
