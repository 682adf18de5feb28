"""Each flagged line under its place, as compilers print them."""

import re

from rich.text import Text

from caveat.cli.reports.checked import Checked, reason
from caveat.cli.terminal import show
from caveat.core.text import printable


def show_text(checked: Checked) -> None:
    for file in checked.files:
        for line in (line for line in file.lines if line.record.flagged):
            record, (start, end) = line.record, line.blamed[0]
            place = printable(f"{file.path}:{record.line}:{start + 1}:")
            risk = f" {record.risk:.0%} risk, {record.verdict}"
            show(Text.assemble((place, "bold"), (risk, "red"), f": {printable(reason(line))}"))
            show(f"    {printable(record.text[line.start :].rstrip())}")
            if line.findings:
                margin = re.sub(r"[^\t]", " ", printable(record.text[line.start : start]))
                show(Text(f"    {margin}{'^' * len(printable(record.text[start:end]))}", "red"))
    show(checked.summary)
