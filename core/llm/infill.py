"""Fill-in-the-middle: how each family of models is shown the text after the cursor, and other files."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from caveat.core.errors import CaveatError
from caveat.core.requests import AUTO, NO_INFILL, PREFIX_FIRST, SUFFIX_FIRST

# The tokens that go before the prefix, before the suffix, and before the middle.
MARKERS = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),  # Qwen, CodeGemma, Granite 4
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),  # StarCoder2, Granite, Mellum
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),  # DeepSeek-Coder
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),  # CodeLlama
)

# The tokens do not tell how a model was trained. Each row has patterns for the model's type and for its
# name, and the first that matches counts.
_TRAINED = (
    (".*", ".*mellum.*", SUFFIX_FIRST),
    ("qwen3.*", "(?!.*coder).*", NO_INFILL),
    (".*", ".*", PREFIX_FIRST),
)


@dataclass(frozen=True)
class FileFormat:
    """How a family was shown several files of a repository. Each has its path on its first line."""

    separator: str  # the token before each file
    repository: str | None = None  # the token before the repository's name
    after_name: str = ""
    path_in_prefix: bool = False  # The path of the file at hand follows the prefix token.


# The first whose tokens a model has counts. Other models get the paths as comments, as DeepSeek-Coder did.
_FILE_FORMATS = (
    FileFormat("<|file_sep|>", "<|repo_name|>", "\n"),  # Qwen2.5-Coder
    FileFormat("<file_sep>", "<repo_name>", path_in_prefix=True),  # StarCoder2
    FileFormat("<|file_separator|>"),  # CodeGemma
    FileFormat("<filename>"),  # Mellum, Granite Code
)


def file_format(has_token: Callable[[str], bool]) -> FileFormat | None:
    return next(
        (row for row in _FILE_FORMATS if all(map(has_token, filter(None, (row.separator, row.repository))))),
        None,
    )


@dataclass(frozen=True)
class Infill:
    prefix: int
    suffix: int
    middle: int
    suffix_first: bool


def infill_of(markers: Mapping[str, int], model_type: str, name: str, choice: str = AUTO) -> Infill | None:
    """`markers` has the ids of the tokenizer's infill tokens. `name` is the model's, without a folder."""
    ids = next(([markers[token] for token in row] for row in MARKERS if set(row) <= markers.keys()), None)
    if ids is None and choice not in (AUTO, NO_INFILL):
        raise CaveatError(f"infill is set to {choice}, but {name} has no tokens for filling in the middle")
    if choice == AUTO:
        choice = next(
            order
            for types, names, order in _TRAINED
            if re.fullmatch(types, model_type) and re.fullmatch(names, name, re.IGNORECASE | re.DOTALL)
        )
    if ids is None or choice == NO_INFILL:
        return None
    prefix, suffix, middle = ids
    return Infill(prefix, suffix, middle, choice == SUFFIX_FIRST)
