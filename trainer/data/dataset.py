"""The data set format: a versioned manifest, and for each split a JSONL file of passages or of tasks."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from caveat.core.detectors.card import MODEL, OTHERS
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.copies import LOCK
from caveat.core.files.source import decoded, text_stream
from caveat.core.llm.identity import ModelIdentity
from caveat.core.llm.ngram_rescoring import OUTCOME
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.storage import (
    check_format,
    close_to_others,
    make_private,
    replacing,
    structured,
    write_atomically,
)
from caveat.trainer.data.rows import Row, TaskRow
from caveat.trainer.data.splits import SPLITS

COMPLETIONS, ANSWERS = "completions", "answers"
_FORMAT = 3  # A field that an older one lacks has a default, in the manifest and in the rows.
FEWEST_SAMPLES = 20
MANIFEST = "manifest.json"
RULE = "rule"  # as the name of a judge of fault types
_KIND = "caveat-dataset"
_T = TypeVar("_T")


class TooLittle(CaveatError):
    """The data is sound, but nothing can be fitted on it."""


@dataclass(frozen=True)
class Manifest:
    source: str  # the name of the folder or file
    model: ModelIdentity | None = None  # that generated for it, if any did
    splits: dict[str, dict[str, int]] = field(default_factory=dict)  # the counts; empty until it is whole
    layout: str = ANCHORED
    content: str = COMPLETIONS
    writers: dict[str, int] = field(default_factory=dict)  # how many answers each model gave
    skipped_rows: int = 0
    judges: tuple[str, ...] = (RULE,)
    tested: bool = False  # Its completions were judged by whether they work.


def is_dataset(folder: Path) -> bool:
    """Many projects have a manifest.json of their own."""
    try:
        text = decoded((folder / MANIFEST).read_bytes(), MANIFEST)
    except (OSError, CaveatError):
        return False
    return re.search(rf'"kind"\s*:\s*"{_KIND}"', text) is not None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    fields = {"kind": _KIND, "format": _FORMAT, **asdict(manifest)}
    write_atomically(folder / MANIFEST, json.dumps(fields, indent=1).encode() + b"\n")


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        check_format(fields, _FORMAT, f"the data set {folder}")
        manifest = structured(fields, Manifest)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CaveatError(f"{folder / MANIFEST} is damaged: {first_line(error)}") from error
    if manifest.content not in (COMPLETIONS, ANSWERS):
        raise CaveatError(f"{folder / MANIFEST} is damaged: it holds {manifest.content!r}")
    if manifest.layout not in LAYOUTS:
        raise CaveatError(
            f"the data set {folder} has the prompt layout {manifest.layout}, which needs a newer Caveat"
        )
    if manifest.content == COMPLETIONS and manifest.model is None:
        raise CaveatError(
            f"the data set {folder} is unfinished: run the same `caveat dataset` again to resume"
        )
    return manifest


def author_of(folder: Path) -> str:
    return MODEL if read_manifest(folder).content == COMPLETIONS else OTHERS


def split_path(folder: Path, split: str) -> Path:
    return folder / f"{split}.jsonl"


def write_splits(folder: Path, manifest: Manifest, rows: Callable[[str], Iterable[Row | TaskRow]]) -> None:
    """All are written before any is replaced. While they are, the manifest says it is unfinished."""
    splits = {}
    with ExitStack() as written:
        for split in SPLITS:
            counts, files = Counter[str](), set[tuple[str, str]]()
            file = written.enter_context(replacing(split_path(folder, split)))
            for row in rows(split):
                file.write(json.dumps(asdict(row)).encode() + b"\n")
                counts.update(row.counts)
                files |= row.files
            file.flush()
            extent = {"groups": len({group for group, _ in files}), "files": len(files)}
            splits[split] = (extent if manifest.content == COMPLETIONS else {}) | counts
        write_manifest(folder, Manifest(manifest.source))
    write_manifest(folder, replace(manifest, splits=splits, writers=dict(manifest.writers)))


def _read(folder: Path, split: str, kind: type[_T]) -> Iterator[tuple[str, _T]]:
    path = split_path(folder, split)
    try:
        with path.open("rb") as file, text_stream(file, str(path)) as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    place = f"{path}, line {number},"
                    yield place, structured(json.loads(line), kind)
    except OSError as error:
        raise CaveatError(f"cannot read {path}: {error.strerror}") from error
    except KeyError as error:
        raise CaveatError(f"{place} lacks the field {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CaveatError(f"{place} is not a row of a data set: {first_line(error)}") from error


def read_rows(folder: Path, split: str) -> Iterator[Row]:
    for place, row in _read(folder, split, Row):
        if not (row.id.isascii() and row.id.isalnum()):  # It names a file of the cache.
            raise CaveatError(f"{place} has an id that is not made of letters and digits")
        if not all(
            0 <= sample.offset <= len(row.text) and sample.tokens and sample.max_lines > 0
            for sample in row.samples
        ):
            raise CaveatError(f"{place} has a completion outside its text, or an empty one")
        if any(
            sample.votes and list(map(len, sample.votes)) != [len(OUTCOME)] * len(sample.tokens)
            for sample in row.samples
        ):
            raise CaveatError(f"{place} has votes that do not fit its tokens")
        yield row


def read_task_rows(folder: Path, split: str) -> Iterator[TaskRow]:
    for place, row in _read(folder, split, TaskRow):
        if not all(
            0 < line.line <= answer.code.count("\n") + 1 for answer in row.answers for line in answer.lines
        ):
            raise CaveatError(f"{place} has a label for a line outside its answer")
        yield row


def size_of(counts: dict[str, int]) -> int:
    """In what --limit counts."""
    return counts.get("samples", counts.get("completions", 0))


def share_of(dataset: Path, limit: int | None) -> float:
    return (
        min(limit / max(sum(map(size_of, read_manifest(dataset).splits.values())), 1), 1.0) if limit else 1.0
    )


def check_labels(dataset: Path) -> None:
    """Refuse a data set that no detector can be fitted on or measured with."""
    manifest = read_manifest(dataset)
    samples = sum(map(size_of, manifest.splits.values()))
    if manifest.content == ANSWERS and samples < FEWEST_SAMPLES:
        raise TooLittle(f"too few rows: they give {samples} samples, and fitting needs {FEWEST_SAMPLES}")
    for split in SPLITS:
        counts = manifest.splits.get(split, {})
        wrong, lines = counts.get("hallucinated", 0), counts.get("lines", 0)
        if not 0 < wrong < lines:
            found = f"one class only ({wrong} wrong lines of {lines})" if lines else "no lines"
            raise TooLittle(
                f"the {split} split has {found}, and needs both kinds: give more data or more time"
            )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        make_private(folder)
        lock = FileLock(folder / LOCK, is_singleton=True).acquire(timeout=0)
    except Timeout as error:
        raise CaveatError(f"another run is building {folder}") from error
    except OSError as error:
        raise CaveatError(f"cannot write to {folder}: {error.strerror}") from error
    with lock:
        yield


@contextmanager
def open_for_writing(folder: Path, source: str) -> Iterator[None]:
    """The folder is known as a data set from its first file on, so that a second run resumes in it."""
    with locked(folder):
        close_to_others(folder)  # It may be one that the user made, or an earlier release.
        if not is_dataset(folder):
            write_manifest(folder, Manifest(source))
        yield


def check_output(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CaveatError(f"{folder} is a file, not a folder")
    if not is_dataset(folder) and any(folder.glob("[!.]*")):
        raise CaveatError(f"{folder} is not empty and is no data set: choose another folder")


def claim(folder: Path, source: Path, name: str) -> None:
    """Refuse a folder that holds the data set of another source. Only its own may resume or extend it."""
    mark, own = folder / ".source", hashlib.sha256(bytes(source.resolve())).hexdigest().encode()
    if is_dataset(folder):
        try:
            theirs = json.loads((folder / MANIFEST).read_bytes())["source"]
        except (ValueError, KeyError, TypeError) as error:
            raise CaveatError(f"{folder / MANIFEST} is damaged: {first_line(error)}") from error
        if theirs != name or (mark.exists() and mark.read_bytes() != own):
            raise CaveatError(
                f"{folder} holds the data set of another source, {theirs}: choose another folder"
            )
    write_atomically(mark, own)
