"""The hook's entries among aider's lint commands.

aider runs one command on a file: the one that names no language if there is one, and otherwise the one for
the file's language. So beside the user's commands the hook is added only for the languages that have none.
"""

import re

from caveat.cli.agents.commands import is_own, runs_hook
from caveat.cli.agents.receipts import Receipt
from caveat.cli.agents.splicing import Unsupported
from caveat.cli.agents.yaml_document import YamlDocument, quoted

_KEY = "lint-cmd"
_LANGUAGES = ("python", "javascript", "typescript", "go", "java", "c", "cpp", "rust")  # as aider names them
_LANGUAGE = re.compile(r"([a-z]+):\s*")


def _entries(document: YamlDocument) -> list[tuple[str, str]]:
    """Each lint command with its language, which is empty if it serves them all."""
    given = document.value.get(_KEY)
    entries = [] if given is None else given if isinstance(given, list) else [given]
    if not all(isinstance(entry, str) for entry in entries):
        raise Unsupported(f'its {_KEY} holds more than strings: write "python: flake8" in quotes')
    found = ((_LANGUAGE.match(entry), entry) for entry in entries)
    return [(start[1], entry[start.end() :]) if start else ("", entry) for start, entry in found]


def _entry(language: str, command: str) -> str:
    return f"{language}: {command}" if language else command


class AiderSettings:
    def commands(self, text: str) -> list[str]:
        return [command for _, command in _entries(YamlDocument(text)) if runs_hook(command)]

    def others(self, text: str) -> object:
        document = YamlDocument(text)
        return document.value | {_KEY: [entry for entry in _entries(document) if not is_own(entry[1])]}

    def is_blank(self, text: str) -> bool:
        return not text.strip()

    def with_hook(self, text: str, command: str, receipt: Receipt) -> str:
        document = YamlDocument(text)
        entries = _entries(document)
        if self.commands(text):
            for index, (language, old) in enumerate(entries):
                if is_own(old) and old != command:
                    document = document.replace_item(_KEY, index, _entry(language, command))
            return document.text
        if _KEY not in document.value:
            return document.add(_KEY, command).text
        if not entries:
            receipt.empty[_KEY] = document.source(_KEY)
            return document.replace(_KEY, f" {quoted(command)}").text
        taken = dict(entries)
        free = [language for language in _LANGUAGES if language not in taken]
        if "" in taken or not free:
            raise Unsupported(f"aider runs one {_KEY} on a file, and the hook would displace yours")
        if isinstance(document.value[_KEY], str):
            document, receipt.added_brackets = document.add_brackets(_KEY), True
        return document.add_items(_KEY, [_entry(language, command) for language in free]).text

    def without_hook(self, text: str, receipt: Receipt) -> str:
        document = YamlDocument(text)
        while own := [index for index, (_, command) in enumerate(_entries(document)) if is_own(command)]:
            if len(_entries(document)) > 1:
                document = document.remove_item(_KEY, own[-1])
            elif _KEY in receipt.empty:
                document = document.replace(_KEY, receipt.empty[_KEY])
            else:
                document = document.remove(_KEY)
        if receipt.added_brackets and len(_entries(document)) == 1:
            document = document.remove_brackets(_KEY)
        return document.text

    def example(self, command: str) -> str:
        return f"{_KEY}: {quoted(command)}"

    def notes(self, text: str) -> list[str]:
        commands = dict(_entries(YamlDocument(text)))
        taken = ", ".join(name or "all languages" for name, line in commands.items() if not runs_hook(line))
        if not taken:
            return []
        if runs_hook(commands.get("", "")):
            return [f"aider prefers a {_KEY} that names no language, so it does not run yours for {taken}."]
        return [f"aider runs one {_KEY} on a file, so for {taken} it runs yours and not the hook."]
