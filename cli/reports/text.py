"""Each flagged line under its place, as compilers print them."""

from rich.text import Text

from caveat.cli.reports.checked import Checked
from caveat.cli.terminal import show, underline
from caveat.core.text import printable
from caveat.core.wording import account


def show_text(checked: Checked) -> None:
    for file in checked.files:
        for line in (line for line in file.lines if line.record.flagged):
            code = line.record.text[line.start :].rstrip()
            for (start, end), said in zip(line.blamed, account(line), strict=True):
                show(
                    Text.assemble((printable(f"{file.path}:{line.record.line}:{start + 1}: "), "bold"), said)
                )
                show(f"    {printable(code)}")
                show(Text(f"    {underline(code, max(start - line.start, 0), end - line.start)}", "red"))
    show(checked.summary)
