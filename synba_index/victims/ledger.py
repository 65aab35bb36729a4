"""One SQLite file, shared by a command's processes: usage counts, the rate limit and responses."""

import json
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from synba_index.errors import check_format_version
from synba_index.victims.errors import QueryLimitError, VictimUnavailableError
from synba_index.victims.options import ModelOptions

LEDGER_FILE = ".synba-responses.sqlite"
USAGE_KEYS = ("queries", "requests", "retries", "cache_hits")
_FORMAT_VERSION = 1
_BUSY_TIMEOUT_SECONDS = 60
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS responses (key BLOB PRIMARY KEY, answer TEXT) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS commands (id TEXT PRIMARY KEY, next_call_time REAL DEFAULT 0, "
    + ", ".join(f"{key} INTEGER DEFAULT 0" for key in USAGE_KEYS)
    + ")",
    f"PRAGMA user_version = {_FORMAT_VERSION}",
)


class Ledger:
    """A pickled copy shares the counts and limits of its original."""

    def __init__(self, options: ModelOptions, directory: Path | None = None) -> None:
        """Without `directory`, the file is deleted with this object."""
        self._temporary_directory = None
        if directory is None:
            self._temporary_directory = TemporaryDirectory(prefix="synba-")
            directory = Path(self._temporary_directory.name)
        directory.mkdir(parents=True, exist_ok=True)
        self.path = directory.absolute() / LEDGER_FILE
        self._max_queries = options.max_total_queries
        self._call_interval = 1 / options.rate_limit if options.rate_limit else 0.0
        self._command_id = uuid.uuid4().hex
        self._lock = threading.Lock()
        with self._open_transaction() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            check_format_version(self.path, version, _FORMAT_VERSION)
            for statement in _SCHEMA:
                database.execute(statement)
            database.execute("INSERT INTO commands (id) VALUES (?)", [self._command_id])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_temporary_directory": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def register_call(
        self, text_count: int, is_retry: bool = False, cancelled: threading.Event | None = None
    ) -> None:
        """Wait until the rate limit allows a call, and count it. Call this before each call."""
        cancelled = cancelled or threading.Event()
        while not cancelled.is_set():
            with self._open_transaction() as database:
                query_count, next_call_time = database.execute(
                    "SELECT queries, next_call_time FROM commands WHERE id = ?", [self._command_id]
                ).fetchone()
                if self._max_queries and query_count + text_count > self._max_queries:
                    raise QueryLimitError(
                        f"The model was sent {query_count:,} texts, and {text_count:,} more would "
                        f"exceed --max-total-queries {self._max_queries}. Raise it and rerun."
                    )
                now = time.time()
                if now >= next_call_time:
                    database.execute(
                        "UPDATE commands SET queries = queries + ?, requests = requests + 1, "
                        "retries = retries + ?, next_call_time = ? WHERE id = ?",
                        [text_count, is_retry, now + self._call_interval, self._command_id],
                    )
                    return
            cancelled.wait(next_call_time - now)
        raise VictimUnavailableError("The request was cancelled.")

    def postpone_calls(self, seconds: float) -> None:
        with self._open_transaction() as database:
            database.execute(
                "UPDATE commands SET next_call_time = max(next_call_time, ?) WHERE id = ?",
                [time.time() + seconds, self._command_id],
            )

    def get_usage(self, all_commands: bool = False) -> dict[str, int]:
        sums = ", ".join(f"sum({key})" for key in USAGE_KEYS)
        with self._open_transaction() as database:
            counts = database.execute(
                f"SELECT {sums} FROM commands WHERE ? OR id = ?", [all_commands, self._command_id]
            ).fetchone()
        return dict(zip(USAGE_KEYS, counts, strict=True))

    def read_answers(self, keys: Sequence[bytes]) -> dict[bytes, Any]:
        """The stored answers among `keys`, which count as cache hits."""
        with self._open_transaction() as database:
            answers = {
                key: json.loads(answer)
                for key in keys
                for (answer,) in database.execute(
                    "SELECT answer FROM responses WHERE key = ?", [key]
                )
            }
            database.execute(
                "UPDATE commands SET cache_hits = cache_hits + ? WHERE id = ?",
                [len(answers), self._command_id],
            )
        return answers

    def write_answers(self, answers: Mapping[bytes, Any]) -> None:
        rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
        with self._open_transaction() as database:
            database.executemany("INSERT OR IGNORE INTO responses VALUES (?, ?)", rows)

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with (
                self._lock,
                closing(sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_SECONDS)) as database,
                database,
            ):
                # A commit survives the death of the process. Only a power loss needs an fsync.
                database.execute("PRAGMA synchronous = OFF")
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.Error as error:
            raise VictimUnavailableError(
                f"Cannot use {self.path} ({error}). Free some disk space, or delete that file if "
                "it is corrupt, and rerun the command."
            ) from error
