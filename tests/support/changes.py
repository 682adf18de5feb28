"""Review a change with the real checkers. In its files, `«code»` is all that must be found."""

import re
import textwrap
from contextlib import chdir
from pathlib import Path

from caveat.core.checking import changes
from caveat.core.checking.run import CheckOptions, run_checkers
from caveat.core.requests import ModelOptions
from support.repositories import git, repository


def lay(root, files):
    """None removes a file."""
    for name, text in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(re.sub("[«»]", "", textwrap.dedent(text).lstrip("\n")), encoding="utf-8")


def committed(root, files):
    lay(repository(root), {".gitignore": "node_modules\n.venv\ndist\n", **files})
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Begin")
    return root


def report_of(root, select=lambda: changes.in_git([], ()), **options):
    with chdir(root):
        return run_checkers(select(), CheckOptions(ModelOptions(), **options))


def marks_in(files):
    lines = (
        (name, number, line)
        for name, text in files.items()
        for number, line in enumerate(textwrap.dedent(text or "").lstrip("\n").split("\n"), 1)
    )
    return {(name, number, code) for name, number, line in lines for code in re.findall("«(.*?)»", line)}


def findings_of(report):
    return {
        (Path(file.path).as_posix(), line.record.line, line.record.text[one.start : one.end]): one
        for file, line in report.flagged
        for one in line.findings
    }


def review(root, before, after, **options):
    """The findings, by the code that they blame. A file that stays may have its marks in `before`."""
    lay(committed(root, before), after)
    found = findings_of(report_of(root, **options))
    assert found.keys() == marks_in(before | after), {key: one.message for key, one in found.items()}
    return {code: finding for (_, _, code), finding in found.items()}
