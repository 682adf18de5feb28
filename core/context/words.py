"""Split code into words, and give each place a key that sorts it by the words before it.

A word is a name or number, one other character, or a run of line ends. Spaces belong to no word, so code
matches at any indentation. All of it is done in numpy, since a project has millions of words.
"""

from dataclasses import dataclass

import numpy as np

NAME_BYTES = frozenset(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$" + bytes(range(128, 256))
)
_IS_NAME = np.isin(np.arange(256), list(NAME_BYTES))
_IS_SPACE = np.isin(np.arange(256), list(b" \t"))
_NEWLINE = ord("\n")

_GOLDEN, _PRIME = np.uint32(0x9E3779B1), np.uint32(0x01000193)
_VALUES = np.where(_IS_SPACE | (np.arange(256) == _NEWLINE), 0, np.arange(256) + 1).astype(np.uint32)
_POWERS = np.cumprod(np.full(256, _PRIME), dtype=np.uint32)

# A key's fields, from its highest bits down: how far back the words of each lie, and its width.
_FIELDS = (((1,), 15), ((2,), 13), ((3,), 13), ((4,), 9), ((5, 6), 7), ((7, 8, 9, 10), 7))
_REACH = 10
SAME_LAST_WORD = np.uint64(1 << 64 - _FIELDS[0][1])  # Such keys differ by less than this, under XOR.


@dataclass(frozen=True)
class Words:
    starts: np.ndarray
    hashes: np.ndarray  # uint32


def split_words(text: np.ndarray) -> Words:
    """`text` holds UTF-8."""
    in_name = _IS_NAME[text]
    begins = ~_IS_SPACE[text]
    begins[1:] &= ~(in_name[1:] & in_name[:-1])
    starts = np.flatnonzero(begins)
    if not len(starts):
        return Words(starts, np.zeros(0, np.uint32))
    newline = text[starts] == _NEWLINE
    starts = starts[np.concatenate([[True], ~(newline[1:] & newline[:-1])])]
    # Both wrap around at 256, which leaves each byte's place in its word.
    lengths, first = np.diff(starts, append=len(text)), starts[0]
    places = np.arange(first, len(text), dtype=np.uint32).astype(np.uint8)
    places -= np.repeat(starts.astype(np.uint8), lengths)
    sums = np.add.reduceat(_VALUES[text[first:]] * _POWERS[places], starts - first, dtype=np.uint32)
    return Words(starts, (sums ^ sums >> 15) * _GOLDEN + _PRIME)


def context_keys(hashes: np.ndarray) -> np.ndarray:
    """One for the place before each word, and one for the end.

    In sorted keys, the places whose last words are most like a given place's lie next to it.
    """
    padded, count = np.concatenate([np.zeros(_REACH, np.uint32), hashes]), len(hashes) + 1
    keys = np.zeros(count, np.uint64)
    for distances, width in _FIELDS:
        field = padded[_REACH - distances[0] :][:count]
        for distance in distances[1:]:
            field = field * _GOLDEN + padded[_REACH - distance :][:count]
        keys <<= width
        keys |= field >> 32 - width
    return keys


def name_rows(text: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """The names that begin at these places, as byte strings that are cut at `width`."""
    rows = np.lib.stride_tricks.sliding_window_view(np.pad(text, (0, width)), width)[starts]
    return (rows * np.logical_and.accumulate(_IS_NAME[rows], axis=1)).view(f"S{width}")[:, 0]


def begins_a_name(text: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether each word is a name of at least three bytes."""
    first = text[starts]
    named = _IS_NAME[first] & ((first < ord("0")) | (first > ord("9")))
    return named & _IS_NAME[text.take(starts + 1, mode="clip")] & _IS_NAME[text.take(starts + 2, mode="clip")]
