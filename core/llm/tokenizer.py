"""A model's tokens as bytes: encoding that keeps text as text, and look-up by prefix."""

import bisect
import json
import re
from collections.abc import Iterable, Sequence

import tokenizers
import torch

Chat = tuple[list[int], list[int]]  # the tokens before a user's message, and from there to the answer

_MARKER = re.compile(r"<.+>|\[[A-Z_/]+\]|▁<.+>")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")

# The tokens that go before the prefix, before the suffix, and before the middle.
_INFILL = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),  # Qwen2.5-Coder, CodeGemma
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),  # StarCoder2
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),  # DeepSeek-Coder
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),  # CodeLlama
)


def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes printable bytes as themselves, and the others as code points from 256 up."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}


class Tokenizer:
    def __init__(self, tokenizer_json: str, stops: Iterable[int] = (), chat: Chat | None = None) -> None:
        """`stops` are ids that end a generation besides the tokenizer's special ones."""
        spec = json.loads(tokenizer_json)
        for token in spec["added_tokens"]:
            # Some families do not mark their infill tokens as special, and a document could spell them.
            token["special"] = token["special"] or bool(_MARKER.fullmatch(token["content"]))
        spec["truncation"] = spec["padding"] = None
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
        ids: dict[str, int] = self._tokenizer.get_vocab(with_added_tokens=True)
        added = {ids[token["content"]]: token["special"] for token in spec["added_tokens"]}
        self.infill: tuple[int, ...] | None = next(
            (tuple(ids[name] for name in names) for names in _INFILL if set(names) <= ids.keys()), None
        )
        self.special = frozenset({*(id for id in added if added[id]), *stops, *(self.infill or ())})
        self._tokenizer.encode_special_tokens = True

        marked = self._tokenizer.encode("a")
        self.start: list[int] = marked.ids[: marked.special_tokens_mask.index(0)]
        self.chat: Chat = chat or (self.start, self.encode("\n\n"))

        alphabet = _byte_alphabet() if "ByteLevel" in json.dumps(spec["decoder"]) else None
        self.pieces = [b""] * (max(ids.values()) + 1)
        for name, id in ids.items():
            if id in self.special:
                continue
            if alphabet and id not in added and all(char in alphabet for char in name):
                self.pieces[id] = bytes(alphabet[char] for char in name)
            elif byte := _BYTE.fullmatch(name):
                self.pieces[id] = bytes.fromhex(byte[1])
            else:
                self.pieces[id] = name.replace("▁", " ").encode()
        self._sorted = sorted((piece, id) for id, piece in enumerate(self.pieces) if piece)
        self._by_piece = dict(self._sorted)
        self.line_enders = torch.tensor(
            [id for _, id in self._sorted if self.ends_line(id)], dtype=torch.long
        )

    def encode(self, text: str) -> list[int]:
        """Never a special id, whatever the text spells."""
        ids = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
        return [id for id in ids if id not in self.special]

    def bytes_of(self, ids: Sequence[int]) -> bytes:
        # A model's output layer can be wider than its tokenizer.
        return b"".join(self.pieces[id] for id in ids if id < len(self.pieces))

    def ends_line(self, id: int) -> bool:
        """Whether the token adds nothing to the current line but its end."""
        return self.bytes_of([id]).lstrip(b" \t\r").startswith(b"\n")

    def spell(self, text: bytes) -> list[int]:
        """Tokens for exactly these bytes. `encode` may add a space, as for the start of a text."""
        ids = self.encode(text.decode(errors="replace"))
        if self.bytes_of(ids) == text:
            return ids
        ids = []
        while text:
            size = next(
                (size for size in range(min(len(text), 32), 0, -1) if text[:size] in self._by_piece), 0
            )
            ids += [self._by_piece[text[:size]]] if size else []
            text = text[size or 1 :]
        return ids

    def id_of(self, piece: bytes) -> int | None:
        return self._by_piece.get(piece)

    def begins_a_token(self, prefix: bytes) -> bool:
        start = bisect.bisect_left(self._sorted, (prefix,))
        return start < len(self._sorted) and self._sorted[start][0].startswith(prefix)

    def beginning_with(self, prefix: bytes) -> list[int]:
        start = bisect.bisect_left(self._sorted, (prefix,))
        end = bisect.bisect_left(self._sorted, (prefix + b"\xff" * 4,))
        return [id for _, id in self._sorted[start:end]]
