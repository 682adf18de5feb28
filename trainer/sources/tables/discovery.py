"""Find the tables of a source, and tell a folder of tables from a folder of code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.files.policy import Policy
from caveat.trainer.sources.code.folder import FEWEST_FILES, source_names
from caveat.trainer.sources.tables.layouts import COLUMNS, TASKS, Layout, layout_of
from caveat.trainer.sources.tables.records import records

_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".arrow", ".feather", ".gz"}
_ROWS_TO_LOOK_AT = 50


@dataclass(frozen=True)
class Table:
    path: Path
    layout: Layout


def _table(path: Path) -> Table | None:
    first = list(islice(records(path, COLUMNS), _ROWS_TO_LOOK_AT))
    columns = {column for record in first for column in record.fields}
    layout = layout_of(columns)
    if layout is None:
        if first and all(record.fault for record in first):
            raise CaveatError(f"{path} has no row that can be read: in {first[0].place}, {first[0].fault}")
        return None
    if missing := [column for column in layout.needed if column not in columns]:
        raise CaveatError(f"{path} reads as {layout.name}, but lacks the column {' and '.join(missing)}")
    return Table(path, layout)


def tables_of(source: Path, warn: Callable[[str], None], exclude: Sequence[str] = ()) -> list[Table]:
    """None for a folder of code."""
    if not source.is_dir():
        if table := _table(source):
            return [table]
        raise CaveatError(
            f"{source} has no rows of Collu-Bench (model_output, closest_gt), of generations "
            "(code, solution) or of tasks (prompt, solution): "
            "give such a table, a folder of code, or a data set"
        )
    if len(source_names(source, ())) >= FEWEST_FILES:
        return []
    paths = sorted(path for pattern in ("[!.]*", "[!.]*/[!.]*") for path in source.glob(pattern))
    policy = Policy(tuple(exclude), source.resolve().parent)
    tables = [
        table
        for path in paths
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not policy.refusal(path)
        and (table := _table(path))
    ]
    generated = [table for table in tables if table.layout is not TASKS]
    if generated and len(generated) < len(tables):
        warn(f"{source} holds both tasks and generations: reading the generations")
    return generated or tables
