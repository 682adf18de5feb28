"""From an agent's payload to the files that it edited, each with its text before the edit."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from caveat.core.text import with_lf

# Given a file's text, the one before the edit. None where the payload does not tell.
Undo = Callable[[str], str | None]

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE)


def _unreplaced(replacements: list[tuple[str, str, bool]], text: str) -> str | None:
    """Each is an old text, a new one, and whether it stands in every place."""
    for old, new, everywhere in reversed(replacements):
        old, new = with_lf(old), with_lf(new)
        if new not in text or (not everywhere and new and text.count(new) > 1):
            return None
        text = text.replace(new, old) if new else text
    return text


def _in_codex_patch(patch: str) -> Iterator[tuple[str, Undo]]:
    parts = _SECTION.split(with_lf(patch))
    for action, name, new_name, body in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        hunks = [hunk.split("\n") for hunk in re.split(r"(?m)^@@.*\n", body.partition("\n*** End")[0])]
        sides = [
            ["\n".join(line[1:] for line in hunk if line[:1] in (" ", "", sign)).strip("\n") for sign in "-+"]
            for hunk in hunks
        ]
        if action == "Add":
            yield name, lambda text: ""
        elif action == "Update":
            yield new_name or name, partial(_unreplaced, [(old, new, False) for old, new in sides])


def edits_in(payload: dict[str, Any]) -> Iterator[tuple[str, Undo]]:
    given, response = payload.get("tool_input"), payload.get("tool_response")
    given, response = (part if isinstance(part, dict) else {} for part in (given, response))
    if isinstance(given.get("command"), str):
        yield from _in_codex_patch(given["command"])
        return
    name = given.get("file_path") or given.get("notebook_path") or given.get("path")
    if not isinstance(name, str):
        return
    display = response.get("returnDisplay")  # Gemini CLI's
    originals = (
        response.get("originalFile"),
        response.get("original_file"),
        "" if response.get("type") == "create" else None,
        display.get("originalContent") if isinstance(display, dict) else None,
    )
    original = next((text for text in originals if isinstance(text, str)), None)
    replacements = [
        (edit["old_string"], edit["new_string"], bool(edit.get("replace_all") or edit.get("allow_multiple")))
        for edit in given.get("edits") or [given]
        if "old_string" in edit and "new_string" in edit
    ]
    if original is not None:
        yield name, lambda text: with_lf(original).removeprefix("\ufeff")
    else:
        yield name, partial(_unreplaced, replacements) if replacements else lambda text: None
