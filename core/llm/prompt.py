"""Turn a window into tokens, with token healing and, where the model has it, fill-in-the-middle.

A cursor rarely sits where the tokenizer would split. So the last tokens are taken off the prompt, and
the model must write their text again, free to run on past the cursor within the same token.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from caveat.core.context.snippets import Snippet
from caveat.core.llm.infill import file_format
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.prompt.window import Window

MAX_TOKENS = 2048
_SUFFIX_TOKENS = 192
_HEALED_TOKENS = 3


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    healed: bytes  # the text just before the cursor that `ids` leaves out
    indented: bool  # indentation, and nothing else, stands left of the cursor


def _healed(text: str, tokenizer: Tokenizer) -> tuple[list[int], bytes]:
    ids = tokenizer.encode(text)
    keep = len(ids)
    for count in range(1, min(_HEALED_TOKENS, len(ids)) + 1):
        if tokenizer.begins_a_token(tokenizer.bytes_of(ids[-count:])):
            keep = len(ids) - count
    return ids[:keep], tokenizer.bytes_of(ids[keep:])


def _heading(window: Window, path: str) -> str:
    return f"{window.language.line_comment or '#'} {path or window.path or 'untitled'}"


def headings(window: Window) -> tuple[str, ...]:
    """The comments that name the snippets' files, and the window's own."""
    paths = [snippet.path for snippet in window.snippets]
    return tuple(_heading(window, path) for path in (*paths, "", "untitled:")) if paths else ()


def _other_files(
    window: Window, snippets: Sequence[Snippet], tokenizer: Tokenizer
) -> tuple[list[int], list[int]]:
    """The tokens that show the snippets and name the file: those before any infill token, and those after."""
    if not snippets:
        return [], []
    own = window.path or "untitled"
    files = [(snippet.path or own, snippet.text) for snippet in snippets]
    format = file_format(lambda name: bool(tokenizer.marker(name))) if tokenizer.infill else None
    if format is None:
        shown = "".join(f"{_heading(window, path)}\n{text}\n" for path, text in files)
        return [], tokenizer.encode(f"{shown}{_heading(window, own)}\n")
    separator, named = tokenizer.marker(format.separator), tokenizer.encode(f"{own}\n")
    ids = (
        [*tokenizer.marker(format.repository), *tokenizer.encode(f"project{format.after_name}")]
        if format.repository
        else []
    )
    for path, text in files:
        ids += [*separator, *tokenizer.encode(f"{path}\n{text}")]
    return (ids + separator, named) if format.path_in_prefix else (ids + separator + named, [])


def _instructed(window: Window, tokenizer: Tokenizer, limit: int) -> Prompt:
    """The user shows the snippets and gives the instruction, and the answer begins with the file."""
    fence = f"```{window.language.name}\n"
    shown = "".join(f"{_heading(window, snippet.path)}\n{snippet.text}" for snippet in window.snippets)
    project = f"Other code of the project:\n{fence}{shown}```\n\n" if shown else ""
    begun = replace(window, before=fence + window.before)
    return build_chat_prompt(project + window.instruction, begun, tokenizer, limit)


def build_prompt(window: Window, tokenizer: Tokenizer, limit: int = MAX_TOKENS) -> Prompt:
    # A model that fills in the middle was trained on this very task, and needs no instruction.
    if window.instruction and tokenizer.has_chat_template and not tokenizer.infill:
        return _instructed(window, tokenizer, limit)
    ids, healed = _healed(window.before, tokenizer)
    snippets = [snippet for snippet in window.snippets if not (tokenizer.infill and snippet.kind == "below")]
    while sum(map(len, others := _other_files(window, snippets, tokenizer))) > limit // 2:
        del snippets[0]
    opening, closing = [*tokenizer.start, *others[0]], []
    if (infill := tokenizer.infill) and window.after.strip():
        suffix = [infill.suffix, *tokenizer.encode(window.after)[: min(_SUFFIX_TOKENS, limit // 4)]]
        opening = [*opening, *(suffix if infill.suffix_first else ()), infill.prefix]
        closing = [*(() if infill.suffix_first else suffix), infill.middle]
    opening += others[1]
    room = limit - len(opening) - len(closing)
    ids = [*opening, *ids[max(len(ids) - room, 0) :], *closing]
    # The model needs one token to predict from.
    return Prompt(tuple(ids or tokenizer.encode("\n")), healed, window.left.isspace())


def build_chat_prompt(question: str, begun: Window, tokenizer: Tokenizer, limit: int) -> Prompt:
    """A question in the model's chat template, and the beginning of the answer."""
    opening, closing = tokenizer.chat
    asked, (ids, healed) = tokenizer.encode(question), _healed(begun.before, tokenizer)
    room = max(limit - len(opening) - len(closing), 4)
    ids = ids[-max(room - len(asked), room // 2) :]
    if len(asked) > (room := room - len(ids)):  # A question's order stands at its start or its end.
        asked = asked[: room // 2] + asked[-(room // 2) :]
    return Prompt((*opening, *asked, *closing, *ids), healed, begun.left.isspace())


def build_message_prompt(begun: str, tokenizer: Tokenizer, limit: int) -> Prompt:
    """The beginning of a user's message in the model's chat template."""
    (opening, _), (ids, healed) = tokenizer.chat, _healed(begun, tokenizer)
    return Prompt((*opening, *ids[-max(limit - len(opening), 4) :]), healed, False)


def healing_choices(remaining: bytes, tokenizer: Tokenizer, indented: bool) -> np.ndarray:
    """The tokens that may come next while `remaining` is still to be written again."""
    return _healing_choices(remaining, weakref.ref(tokenizer), indented)


@lru_cache(maxsize=64)  # A space begins most of the vocabulary, and is healed again and again.
def _healing_choices(remaining: bytes, held: weakref.ref[Tokenizer], indented: bool) -> np.ndarray:
    tokenizer = held()  # The cache must not keep an unloaded model's.
    assert tokenizer
    choices = tokenizer.beginning_with(remaining)
    if indented:
        # The user stands on this line to write on it, not to skip it.
        choices = [id for id in choices if b"\n" not in tokenizer.pieces[id][len(remaining) :]]
    shorter = (tokenizer.id_of(remaining[:length]) for length in range(len(remaining) - 1, 0, -1))
    longest = next((id for id in shorter if id is not None), None)
    # Before a word, tokenizers split off the last character of a run of white space.
    if longest is not None and (not choices or remaining.isspace()):
        choices.append(longest)
    return np.array(choices, np.intp)
