"""The hook's entries in the settings of the agents that keep them as JSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from caveat.cli.agents.commands import is_own, runs_hook
from caveat.cli.agents.json_document import JsonDocument, Keys
from caveat.cli.agents.receipts import Receipt
from caveat.cli.agents.splicing import Unsupported, newline_of
from caveat.cli.agents.table import Agent

_VERSION = {"version": 1}  # which Cursor requires


def _command_of(hook: Any) -> str:
    command = hook.get("command") if isinstance(hook, dict) else None
    return command if isinstance(command, str) else ""


def _group_of(entry: Any) -> list[Any] | None:
    hooks = entry.get("hooks") if isinstance(entry, dict) else None
    return hooks if isinstance(hooks, list) else None


def _entries(settings: Any, event: str) -> list[Any]:
    if not isinstance(settings, dict):
        raise Unsupported("it does not hold a JSON object")
    if not isinstance(hooks := settings.get("hooks", {}), dict):
        raise Unsupported('its "hooks" is not an object')
    if not isinstance(entries := hooks.get(event, []), list):
        raise Unsupported(f'its "{event}" is not a list')
    return entries


def hooks_in(settings: Any, event: str) -> Iterator[tuple[Keys, dict[str, Any]]]:
    """The hooks of an event that run Caveat, each with its place."""
    for index, entry in enumerate(_entries(settings, event)):
        keys, group = ("hooks", event, index), _group_of(entry)
        for place, hook in enumerate(group or [entry]):
            if runs_hook(_command_of(hook)):
                yield (*keys, "hooks", place) if group else keys, hook


def _pointer(keys: Keys) -> str:
    return "".join(f"/{key}" for key in keys)


def _added(
    document: JsonDocument, receipt: Receipt, keys: Keys, value: Any, name: str | None
) -> JsonDocument:
    if not document.size(keys):
        receipt.empty[_pointer(keys)] = document.source(keys)
    return document.append(keys, value, name)


def _removed(document: JsonDocument, receipt: Receipt, keys: Keys) -> JsonDocument:
    """A container that held nothing else goes too, unless the user had it."""
    container = keys[:-1]
    if document.size(container) > 1:
        return document.remove(keys)
    if not container or _pointer(container) in receipt.empty:
        return document.replace(container, receipt.empty.get(_pointer(container), "{}"))
    is_group = len(container) > 1 and container[-1] == "hooks"  # Its matcher goes with its last hook.
    return _removed(document, receipt, container[:-1] if is_group else container)


@dataclass(frozen=True)
class JsonSettings:
    agent: Agent

    def _hooks(self, document: JsonDocument) -> list[tuple[Keys, str]]:
        found = (hook for event in self.agent.events for hook in hooks_in(document.value, event))
        return [(keys, hook["command"]) for keys, hook in found]

    def commands(self, text: str) -> list[str]:
        return [command for _, command in self._hooks(JsonDocument(text))]

    def others(self, text: str) -> object:
        document, kept = JsonDocument(text), []
        for event in self.agent.events:
            for entry in _entries(document.value, event):
                group = _group_of(entry)
                around = entry | {"hooks": None} if group else None
                kept += [(event, around, hook) for hook in group or [entry] if not is_own(_command_of(hook))]
        hooks = document.value.get("hooks", {})
        events = {event: entries for event, entries in hooks.items() if event not in self.agent.events}
        defaults = {} if self.agent.nested else _VERSION
        return defaults | document.value | {"hooks": events}, kept, document.comments

    def is_blank(self, text: str) -> bool:
        document = JsonDocument(text)
        return not document.comments and document.value in ({}, _VERSION)

    def with_hook(self, text: str, command: str, receipt: Receipt) -> str:
        document = JsonDocument(text)
        if document.comments and not self.agent.reads_comments:
            raise Unsupported(f"it has comments, which {self.agent.name} does not allow")
        if document.is_blank:
            newline = newline_of(text)
            receipt.added_root = (newline if text[-1:] not in "\r\n" else "") + "{}" + newline
            document = JsonDocument(text + receipt.added_root)
        for keys, old in self._hooks(document):
            if is_own(old) and old != command:
                document = document.replace((*keys, "command"), json.dumps(command))
        if not self.agent.nested and "version" not in document.value:
            document, receipt.added_version = _added(document, receipt, (), 1, "version"), True
        for event in self.agent.events:
            if any(hooks_in(document.value, event)):
                continue
            entry = self.agent.entry(event, command)
            if "hooks" not in document.value:
                document = _added(document, receipt, (), {event: [entry]}, "hooks")
            elif event not in document.value["hooks"]:
                document = _added(document, receipt, ("hooks",), [entry], event)
            else:
                document = _added(document, receipt, ("hooks", event), entry, None)
        return document.text

    def without_hook(self, text: str, receipt: Receipt) -> str:
        document = JsonDocument(text)
        while own := [keys for keys, command in self._hooks(document) if is_own(command)]:
            document = _removed(document, receipt, own[-1])
        if receipt.added_version and document.value.get("version") == 1:
            document = _removed(document, receipt, ("version",))
        return document.text.removesuffix(receipt.added_root)

    def example(self, command: str) -> str:
        hooks = {event: [self.agent.entry(event, command)] for event in self.agent.events}
        return json.dumps(({} if self.agent.nested else _VERSION) | {"hooks": hooks})

    def notes(self, text: str) -> list[str]:
        return [self.agent.trusting] if self.agent.trusting else []
