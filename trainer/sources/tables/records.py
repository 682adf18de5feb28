"""Stream a table's rows, however it was saved: CSV or JSON Lines, plain or gzipped, Parquet or Arrow."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, cast

from caveat.core.errors import CaveatError, first_line
from caveat.core.files.source import text_stream
from caveat.trainer.runtime.extras import require

MOST_ROW = 64_000_000  # characters
_TITLE_LINES = 30
_SEPARATORS = ";,\t|"
_ARROW_BATCH = 64


@dataclass(frozen=True)
class Record:
    place: str  # such as "row 7"
    fields: dict[str, Any]  # those of the wanted columns that the table has
    fault: str = ""  # why the row could not be read


def _name(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.strip("\ufeff \t\u00a0").lower())


def _wanted(fields: dict[str, Any], columns: Collection[str]) -> dict[str, Any]:
    return {_name(key): value for key, value in fields.items() if _name(key) in columns}


def _lines(file: io.TextIOWrapper, path: Path) -> Iterator[str]:
    while line := file.readline(MOST_ROW):
        if len(line) == MOST_ROW:
            raise CaveatError(f"{path} has a line of over {MOST_ROW:,} characters")
        yield line


def _record(place: str, fields: object, columns: Collection[str]) -> Record:
    return (
        Record(place, _wanted(fields, columns))
        if isinstance(fields, dict)
        else Record(place, {}, "it is no object")
    )


def _json_records(lines: Iterable[str], columns: Collection[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        try:
            if text := line.strip().removeprefix("\ufeff"):
                yield _record(f"line {number}", json.loads(text), columns)
        except (ValueError, RecursionError) as error:
            yield Record(
                f"line {number}", {}, f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})"
            )


def _array_records(text: str, path: Path, columns: Collection[str]) -> Iterator[Record]:
    """An array cannot be streamed, so all of it counts as one row for the limit."""
    if len(text) >= MOST_ROW:
        raise CaveatError(f"{path} is a JSON array of over {MOST_ROW:,} characters: save it as JSON Lines")
    try:
        rows = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise CaveatError(f"{path} is not JSON: {first_line(error)}") from error
    if isinstance(rows, dict):  # such as {"data": [...]}
        rows = next(
            (part for part in rows.values() if isinstance(part, list) and part and isinstance(part[0], dict)),
            [],
        )
    return (_record(f"row {number}", fields, columns) for number, fields in enumerate(rows, 1))


def _wraps_rows(line: str, columns: Collection[str]) -> bool:
    """Whether a first line that opens an object begins one around all rows, and is not one of JSON Lines."""
    try:
        return not _wanted(fields := json.loads(line.removeprefix("\ufeff")), columns) and any(
            isinstance(part, list) for part in fields.values()
        )
    except (ValueError, RecursionError):
        return bool(re.fullmatch(r'\ufeff?\s*\{\s*(?:"\w+"\s*:\s*\[\s*\{?.*)?\s*', line))


def _header(line: str, columns: Collection[str]) -> tuple[str, list[str]] | None:
    """The separator, with any space after it, and the names; if the line names two or more of the columns."""
    for separator in _SEPARATORS:
        try:
            names = [
                _name(name)
                for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
        except csv.Error:
            continue
        if len(set(names) & set(columns)) >= 2:
            spaced = line.count(separator + " ") > len(names) // 2
            return (separator + " " if spaced else separator), names
    return None


def _csv_records(
    lines: Iterator[str], above: int, separator: str, names: list[str], columns: Collection[str]
) -> Iterator[Record]:
    csv.field_size_limit(MOST_ROW)
    # A space after the separator may be a field's indentation, unless the header has such spaces too.
    reader, number = csv.reader(lines, delimiter=separator[0], skipinitialspace=separator.endswith(" ")), 0
    width = max(place for place, name in enumerate(names) if name) + 1
    while True:
        place = f"row {number + 1} (line {above + reader.line_num + 1})"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            yield Record(place, {}, f"it is not CSV ({error})")
        else:
            if cells is None:
                return
            if not any(map(str.strip, cells)) or [_name(cell[:40]) for cell in cells] == names:
                continue
            if len(cells) < width or any(cells[len(names) :]):
                yield Record(place, {}, f"it has {len(cells)} fields, and the header has {width}")
            else:
                yield Record(place, _wanted(dict(zip(names, cells, strict=False)), columns))
        number += 1


def _text_records(file: BinaryIO, path: Path, columns: Collection[str]) -> Iterator[Record]:
    with text_stream(file, str(path)) as text:
        lines, above = _lines(text, path), list[str]()
        for line in islice(lines, _TITLE_LINES + 1):
            above.append(line)
            if re.match(r"\ufeff?\s*\[\s*(?:\{|$)", line):
                yield from _array_records(line + text.read(MOST_ROW), path, columns)
                return
            if line.lstrip("\ufeff \t").startswith("{") and _wraps_rows(line, columns):
                yield from _array_records(line + text.read(MOST_ROW), path, columns)
                return
            if line.lstrip("\ufeff \t").startswith("{"):
                yield from _json_records(chain(above, lines), columns)
                return
            if header := _header(line[:10_000], columns):
                yield from _csv_records(lines, len(above), *header, columns)
                return


def _arrow_records(path: Path, magic: bytes, columns: Collection[str]) -> Iterator[Record]:
    require(f"reading {path.name}", "train", "pyarrow")
    import pyarrow
    from pyarrow import ipc, parquet

    def batches(file: Any) -> Iterator[Any]:
        if magic.startswith(b"PAR1"):
            table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            names = [name for name in table.schema_arrow.names if _name(name) in columns]
            yield from table.iter_batches(_ARROW_BATCH, columns=names)
        elif magic.startswith(b"ARROW1"):
            reader = ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))
        else:
            yield from ipc.open_stream(file)

    number = 0
    try:
        with pyarrow.memory_map(str(path)) as file:  # The columns that are not wanted are never touched.
            for batch in batches(file):
                batch = batch.select([name for name in batch.schema.names if _name(name) in columns])
                for start in range(0, len(batch), _ARROW_BATCH):
                    for fields in batch.slice(start, _ARROW_BATCH).to_pylist():
                        number += 1
                        yield Record(f"row {number}", _wanted(fields, columns))
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise CaveatError(f"{path} is damaged: {first_line(error)}") from error


@contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CaveatError(f"{path} is cut short or damaged: {first_line(error)}") from error
    except OSError as error:
        raise CaveatError(f"cannot read {path}: {error.strerror or first_line(error)}") from error


def records(path: Path, columns: Collection[str]) -> Iterator[Record]:
    """None, if the file is no table with such columns. Names are read in any letter case."""
    with _read_errors(path), path.open("rb") as file:
        magic = file.read(6)
        file.seek(0)
        if magic.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
            yield from _arrow_records(path, magic, columns)
        elif magic.startswith(b"PK\x03\x04"):
            raise CaveatError(f"{path} is a workbook or an archive: save it as CSV, or unpack it")
        else:
            unpacked = cast("BinaryIO", gzip.open(file)) if magic.startswith(b"\x1f\x8b") else file  # noqa: SIM115
            yield from _text_records(unpacked, path, columns)
