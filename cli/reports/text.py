"""The findings, each with its code and a mark under the word; the lines most worth reading; and the gaps."""

from rich.text import Text

from caveat.cli.reports.checked import Checked
from caveat.cli.terminal import show, underline
from caveat.core.text import printable
from caveat.core.wording import advice, percentage, statements


def show_text(checked: Checked, top: int | None) -> None:
    for file, line in checked.flagged:
        code, number = line.record.text[line.start :].rstrip(), str(file.position(line)["line"])
        for (start, end), said, help in zip(line.spans, statements(line), advice(line), strict=True):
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
