"""Gather a source's rows by task in a temporary database, so that its size costs no memory."""

import hashlib
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict

from caveat.core.errors import CaveatError
from caveat.core.progress import Progress
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tables.discovery import Table
from caveat.trainer.sources.tables.layouts import COLUMNS, BadRow, read_row
from caveat.trainer.sources.tables.records import records
from caveat.trainer.sources.tasks.attempts import Attempt

_BAD_ROWS_NAMED = 20


def plain_name(name: str) -> str:
    """The same for "deepseek-ai/deepseek-coder-1.3b-instruct" and "DeepSeekCoder-1.3b"."""
    last = re.split(r"[/\\]", name.lower().rstrip("/\\"))[-1]
    return re.sub(r"[\W_]", "", re.sub(r"^meta-|[-_](?:instruct|chat|base|hf)\b", "", last))


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.skipped = 0
        self.writers: Counter[str] = Counter()
        self.datasets: dict[str, str] = {}  # of each task's key
        database.execute("create table tasks (key text primary key, task text)")
        database.execute(
            "create table attempts (key text, digest text, model text, attempt text, unique (key, digest))"
        )

    def add(self, task: Task, attempt: Attempt | None) -> None:
        if task.key not in self.datasets:
            self.datasets[task.key] = task.dataset
            self._database.execute("insert into tasks values (?, ?)", (task.key, json.dumps(asdict(task))))
        if attempt:
            self.writers[attempt.model] += 1
            # The digest drops repeats, and gives an order that does not depend on the file's.
            digest = hashlib.sha256(f"{attempt.model}\n{attempt.code}".encode()).hexdigest()[:16]
            row = task.key, digest, attempt.model, json.dumps(asdict(attempt))
            self._database.execute("insert or ignore into attempts values (?, ?, ?, ?)", row)

    def task(self, key: str) -> Task:
        (text,) = self._database.execute("select task from tasks where key = ?", (key,)).fetchone()
        return Task(**json.loads(text))

    def attempts(self, key: str) -> list[Attempt]:
        rows = self._database.execute("select attempt from attempts where key = ? order by digest", (key,))
        return [Attempt(**json.loads(text)) for (text,) in rows]

    def keys_of(self, writer: str) -> set[str]:
        return {
            key for (key,) in self._database.execute("select key from attempts where model = ?", (writer,))
        }


@contextmanager
def spooled(tables: Sequence[Table], progress: Progress, warn: Callable[[str], None]) -> Iterator[Spool]:
    try:
        with closing(sqlite3.connect("")) as database:
            spool, count, unprompted = Spool(database), 0, 0
            for table in tables:
                for record in records(table.path, COLUMNS):
                    if count % 100 == 0:
                        progress(f"Reading {table.path.name}", count, 0)
                    count += 1
                    try:
                        if record.fault:
                            raise BadRow(record.fault)
                        task, attempt = read_row(record.fields, table.layout)
                        spool.add(task, attempt)
                        unprompted += not task.prompt.strip()
                    except BadRow as error:
                        spool.skipped += 1
                        if spool.skipped <= _BAD_ROWS_NAMED:
                            warn(f"{table.path}, {record.place}, is skipped: {error}")
            if unprompted:
                warn(
                    f"{unprompted:,} of {count:,} rows have no prompt, so their code is read without its task"
                )
            if spool.skipped:
                warn(f"{spool.skipped:,} of {count:,} rows were skipped")
            yield spool
    except sqlite3.OperationalError as error:
        raise CaveatError(f"cannot keep the rows in a temporary file: {error}") from error
