"""Bring a checker's message into a form that is short, and the same wherever the project lies."""

import re

_ADVICE = re.compile(r"\. Did you mean.*|; did you mean.*| \(fix(es)? available\)|, but does have.*|\.$")
_PACKAGE = re.compile(r"""(?<=")[^"]*node_modules/(?:@types/)?((?:@[\w.-]+/)?[\w.-]+)[^"]*""")
_FOLDERS = re.compile(
    r"""(?<=import\(")[^"]*/|(?<=Module '")/[^"]*/|(?<![^\s(])(?:[A-Za-z]:)?[/\\]\w[^\s"'`]*[/\\]"""
    r"""|(?<=["'`])(?:/(?:[^/"'`]+/){2,}|[A-Za-z]:[^"'`]*[/\\])(?=[^/"'`]+\.\w+["'`])"""
)
_LONGEST = 200


def heading(message: str) -> str:
    """Its first line, without advice, and with a package's or a file's name in place of each path."""
    return _FOLDERS.sub("", _PACKAGE.sub(r"\1", _ADVICE.sub("", message.partition("\n")[0])))


def shortened(message: str) -> str:
    return message if len(message) <= _LONGEST else message[: _LONGEST - 1] + "…"
