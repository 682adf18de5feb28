"""The data set format: a versioned manifest, and a JSONL file of labelled passages for each split."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.identity import ModelIdentity
from caveat.core.llm.window import LAYOUT, Window
from caveat.core.storage import check_format, structured, write_atomically
from caveat.core.syntax.languages import named
from caveat.trainer.folder import SPLITS

FORMAT = 1
MANIFEST = "manifest.json"
_KIND = "caveat-dataset"


@dataclass(frozen=True)
class LabelledLine:
    index: int  # among the completion's lines, blank ones included
    text: str  # the completion's part of the line
    hallucinated: bool
    exact: bool  # the author's next line to the letter, with every line before it so too
    wrong_at: int | None  # in `text`: the first character that differs, where the author's line is known
    breaks_syntax: bool


@dataclass(frozen=True)
class Sample:
    """One completion."""

    offset: int  # in the passage's text
    after: str
    max_lines: int
    reference: str
    written: str  # before fitting
    ended: bool  # by a special token
    tokens: tuple[int, ...]  # in the vocabulary of the manifest's model
    lines: tuple[LabelledLine, ...]


@dataclass(frozen=True)
class Row:
    """One passage."""

    id: str
    path: str
    group: str
    language: str
    text: str
    samples: tuple[Sample, ...]

    def window(self, sample: Sample) -> Window:
        return Window(self.text[: sample.offset], sample.after, named(self.language))

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


@dataclass
class Counts:
    groups: int = 0
    files: int = 0
    completions: int = 0
    lines: int = 0
    later_lines: int = 0
    hallucinated: int = 0


@dataclass(frozen=True)
class Manifest:
    source: str  # the folder's name
    model: ModelIdentity | None = None  # None until the data set is whole
    splits: dict[str, Counts] = field(default_factory=dict)
    layout: str = LAYOUT


def is_dataset(folder: Path) -> bool:
    """Many projects have a manifest.json of their own."""
    try:
        data = (folder / MANIFEST).read_bytes()
    except OSError:
        return False
    return (
        re.search(rf'"kind"\s*:\s*"{_KIND}"', data.replace(b"\0", b"").decode(errors="replace")) is not None
    )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    fields = {"kind": _KIND, "format": FORMAT, **asdict(manifest)}
    write_atomically(folder / MANIFEST, json.dumps(fields, indent=1).encode() + b"\n")


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        check_format(fields, FORMAT, f"the data set {folder}")
        manifest = structured(fields, Manifest)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CaveatError(f"{folder / MANIFEST} is damaged: {first_line(error)}") from error
    if manifest.model is None:
        raise CaveatError(
            f"the data set {folder} is unfinished: run the same `caveat dataset` again to resume"
        )
    return manifest


def split_path(folder: Path, split: str) -> Path:
    return folder / f"{split}.jsonl"


def read_rows(folder: Path, split: str) -> Iterator[Row]:
    path = split_path(folder, split)
    try:
        with path.open("rb") as file:
            head = file.read(4)
        with path.open(encoding=json.detect_encoding(head), errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _row(line, f"{path}, line {number},")
    except OSError as error:
        raise CaveatError(f"cannot read {path}: {error.strerror}") from error


def _row(line: str, place: str) -> Row:
    try:
        row = structured(json.loads(line), Row)
    except KeyError as error:
        raise CaveatError(f"{place} lacks the field {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CaveatError(f"{place} is not a row of a data set: {first_line(error)}") from error
    if not (row.id.isascii() and row.id.isalnum()):  # It names a file of the cache.
        raise CaveatError(f"{place} has an id that is not made of letters and digits")
    if not all(0 <= one.offset <= len(row.text) and one.tokens and one.max_lines > 0 for one in row.samples):
        raise CaveatError(f"{place} has a completion outside its text, or an empty one")
    return row


def check_labels(dataset: Path) -> None:
    """Refuse a data set that no detector can be fitted on or measured with."""
    manifest = read_manifest(dataset)
    for split in SPLITS:
        counts = manifest.splits.get(split)
        if counts is None or not 0 < counts.hallucinated < counts.lines:
            found = f"{counts.hallucinated} wrong lines of {counts.lines}" if counts else "no lines"
            raise CaveatError(
                f"the {split} split has {found}, and needs both kinds: give more code or more time"
            )
