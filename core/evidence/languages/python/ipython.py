"""Read notebooks, and scripts that are divided into cells, as IPython does."""

import re

from caveat.core.evidence.providers.base import Source
from caveat.core.requests import Origin
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import scan_lines

_CELL = re.compile(r"^# ?(?:%%|In\[[\d ]*\]:|<codecell>|COMMAND -+)", re.MULTILINE)
_TIMED = re.compile(r"%(?:time|timeit|prun)(?: +-\w+(?: +\d+)?)* +")
_MAGIC = re.compile(r"(?P<target>[\w, ]+= *)?[%!].*|\?*[\w.]+\?{1,2}|\?{1,2}[\w.]+")
_OTHER_LANGUAGE = re.compile(r"%%(?!time|timeit|capture|prun)\w")
_GIVEN = "display = get_ipython = In = Out = _ = __ = ___ = eval('')\n"


def _as_python(line: str) -> str:
    code = line.lstrip()
    if timed := _TIMED.match(code):
        code = "0;".ljust(timed.end()) + code[timed.end() :]
    elif re.match(r"%(?:run|store|pylab|load)\b", code):
        code = "globals().update()"  # It may define any name.
    elif re.match(r"[%!].*\b(?:pip|conda|mamba) install", code):
        code = f"pass  # {code}"  # This declares what it installs.
    elif magic := _MAGIC.fullmatch(code.rstrip()):
        code = f"{magic['target']}eval('')" if magic["target"] else "pass"
    return line[: len(line) - len(line.lstrip())] + code


def prepare(source: Source, origin: Origin) -> tuple[str, str]:
    if not (origin.notebook or origin.fragment or _CELL.search(source.text)):
        return "", source.text
    lines, foreign = [], False
    for line in scan_lines(source.text, named("python")):
        foreign = bool(_OTHER_LANGUAGE.match(line.text)) or (foreign and not _CELL.match(line.text))
        lines.append("" if foreign else line.text if line.brackets or line.quoted else _as_python(line.text))
    return _GIVEN, "\n".join(lines)
