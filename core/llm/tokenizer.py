"""A model's tokens as bytes: encoding that keeps text as text, and look-up by prefix."""

import bisect
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import tokenizers

from caveat.core.llm.infill import MARKERS, Infill
from caveat.core.requests import NO_INFILL, PREFIX_FIRST, SUFFIX_FIRST

Chat = tuple[list[int], list[int]]  # the tokens before a user's message, and from there to the answer

_MARKER = re.compile(r"<.+>|\[[A-Z_/]+\]|▁<.+>")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_REMEMBERED, _WORTH_REMEMBERING = 32, range(40, 20_000)  # texts, and their characters
_PROBE = "def f(x):\n    return x + 1\n"


@dataclass(frozen=True)
class TokenTable:
    """All that is worked out once about a tokenizer. A packed model holds it."""

    spec: str  # as in tokenizer.json
    pieces: list[bytes]  # by id; empty for a special token
    order: list[int]  # the ids of the other tokens, sorted by their pieces
    line_enders: list[int]
    special: list[int]
    markers: dict[str, int]  # the ids of its tokens for filling in the middle
    chat: Chat | None

    def markers_within(self, vocabulary: int) -> dict[str, int]:
        """Those that a model with so many tokens has."""
        return {name: id for name, id in self.markers.items() if id < vocabulary}


def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes printable bytes as themselves, and the others as code points from 256 up."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}


def _ends_line(piece: bytes) -> bool:
    return piece.lstrip(b" \t\r").startswith(b"\n")


def token_table(tokenizer_json: str, stops: Iterable[int] = (), chat: Chat | None = None) -> TokenTable:
    """`stops` are ids that end a generation besides the tokenizer's special ones."""
    spec = json.loads(tokenizer_json)
    for token in spec["added_tokens"]:
        # Some families do not mark their infill tokens as special, and a document could spell them.
        token["special"] = token["special"] or bool(_MARKER.fullmatch(token["content"]))
    spec["truncation"] = spec["padding"] = None
    text = json.dumps(spec, ensure_ascii=False, separators=(",", ":"))
    ids: dict[str, int] = tokenizers.Tokenizer.from_str(text).get_vocab(with_added_tokens=True)
    added = {ids[token["content"]]: token["special"] for token in spec["added_tokens"]}
    markers = {name: ids[name] for row in MARKERS if set(row) <= ids.keys() for name in row}
    special = {*(id for id in added if added[id]), *stops, *markers.values()}

    alphabet = _byte_alphabet() if "ByteLevel" in json.dumps(spec["decoder"]) else None
    pieces = [b""] * (max(ids.values()) + 1)
    for name, id in ids.items():
        if id in special:
            continue
        if alphabet and id not in added and all(char in alphabet for char in name):
            pieces[id] = bytes(alphabet[char] for char in name)
        elif byte := _BYTE.fullmatch(name):
            pieces[id] = bytes.fromhex(byte[1])
        else:
            pieces[id] = name.replace("▁", " ").encode()
    order = sorted((id for id, piece in enumerate(pieces) if piece), key=pieces.__getitem__)
    line_enders = [id for id in order if _ends_line(pieces[id])]
    return TokenTable(text, pieces, order, line_enders, sorted(special), markers, chat)


def _plain_ids(tokenizer: tokenizers.Tokenizer, text: str) -> list[int]:
    return list(tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids)


class Tokenizer:
    def __init__(
        self, table: TokenTable, infill: Infill | None = None, vocabulary: int | None = None
    ) -> None:
        """`vocabulary` is how many tokens the model has. A tokenizer may know more, which are never used."""
        self._tokenizer = tokenizers.Tokenizer.from_str(table.spec)
        self._tokenizer.encode_special_tokens = True
        # The parts of a prompt come again with each key.
        self._encode = lru_cache(maxsize=_REMEMBERED)(partial(_plain_ids, self._tokenizer))
        size = self._size = vocabulary or len(table.pieces)
        self._order = table.order if size >= len(table.pieces) else [id for id in table.order if id < size]
        self.pieces, self.special, self.infill = table.pieces, frozenset(table.special), infill
        self.line_enders = np.array([id for id in table.line_enders if id < size], np.intp)
        # As the setting `infill` names it; empty for a model that has no choice.
        order = NO_INFILL if infill is None else SUFFIX_FIRST if infill.suffix_first else PREFIX_FIRST
        self.infill_order = order if table.markers_within(size) else ""
        marked = self._tokenizer.encode("a")
        self.start = [id for id in marked.ids[: marked.special_tokens_mask.index(0)] if id < size]
        chat = table.chat if table.chat and all(id < size for part in table.chat for id in part) else None
        self.has_chat_template = chat is not None
        self.chat: Chat = chat or (self.start, self.encode("\n\n"))

    def keeps_code(self) -> bool:
        """Whether code comes back from its tokens unchanged. SentencePiece puts a space before a text."""
        return self.bytes_of(self.encode(_PROBE)).removeprefix(b" ") == _PROBE.encode()

    def encode(self, text: str) -> list[int]:
        """Never a special id, whatever the text spells."""
        ids = self._encode(text) if len(text) in _WORTH_REMEMBERING else _plain_ids(self._tokenizer, text)
        if self.special.isdisjoint(ids) and max(ids, default=0) < self._size:
            return list(ids)
        known = []
        for id in ids:
            if id not in self.special:
                known += [id] if id < self._size else self._longest_first(self.pieces[id])
        return known

    def marker(self, name: str) -> list[int]:
        """The special token of this name, if there is one and the model has it."""
        id = self._tokenizer.token_to_id(name)
        return [id] if id in self.special and id < self._size else []

    def bytes_of(self, ids: Sequence[int]) -> bytes:
        # A model's output layer can be wider than its tokenizer.
        return b"".join(self.pieces[id] for id in ids if id < len(self.pieces))

    def ends_line(self, id: int) -> bool:
        """Whether the token adds nothing to the current line but its end."""
        return _ends_line(self.bytes_of([id]))

    def encode_bytes(self, text: bytes) -> list[int]:
        """Tokens for exactly these bytes. `encode` may add a space, as for the start of a text."""
        ids = self.encode(text.decode(errors="replace"))
        return ids if self.bytes_of(ids) == text else self._longest_first(text)

    def _longest_first(self, text: bytes) -> list[int]:
        """Again and again, the longest token with which the rest of the text begins."""
        ids = []
        while text:
            found = (self.id_of(text[:size]) for size in range(min(len(text), 32), 0, -1))
            longest = next((id for id in found if id is not None), None)
            ids += [] if longest is None else [longest]
            text = text[1 if longest is None else len(self.pieces[longest]) :]
        return ids

    def id_of(self, piece: bytes) -> int | None:
        """The last, where several tokens have these bytes."""
        end = bisect.bisect_right(self._order, piece, key=self.pieces.__getitem__)
        return self._order[end - 1] if end and self.pieces[self._order[end - 1]] == piece else None

    def _place(self, piece: bytes) -> int:
        return bisect.bisect_left(self._order, piece, key=self.pieces.__getitem__)

    def begins_a_token(self, prefix: bytes) -> bool:
        start = self._place(prefix)
        return start < len(self._order) and self.pieces[self._order[start]].startswith(prefix)

    def beginning_with(self, prefix: bytes) -> list[int]:
        return self._order[self._place(prefix) : self._place(prefix + b"\xff" * 4)]
