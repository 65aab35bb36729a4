"""The resumable output directory of a command: its lock, its record and the files that it wrote."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from filelock import FileLock, Timeout

from synba_index.errors import SynbaError, check_format_version
from synba_index.utils.files import read_json, write_atomically, write_json
from synba_index.utils.hashing import hash_file

_LOCK_NAME = ".synba.lock"


class DirectoryRecord(msgspec.Struct, kw_only=True):
    """The fields of every command's record. Subclasses also set `kw_only=True`."""

    # Set by `OutputDirectory.write_record`.
    format_version: int = 0
    # The fingerprint: every input that can change the output.
    settings: dict[str, Any] = {}
    # The files and subdirectories that the command wrote, each with its accepted SHA-256 digests.
    # An empty list accepts any content.
    files: dict[str, list[str]] = {}


class OutputDirectory[R: DirectoryRecord]:
    """A command subclasses this, sets the three class attributes and overrides `migrate_record`."""

    record_name: ClassVar[str]
    record_type: type[R]
    format_version: ClassVar[int]

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.record_path = self.path / self.record_name

    def migrate_record(self, record: R) -> R:
        """Convert a record of an older `format_version`, and fill in its `files`."""
        return record

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Create the directory and lock it. The operating system unlocks it if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            acquired = FileLock(self.path / _LOCK_NAME, blocking=False).acquire()
        except Timeout as error:
            raise SynbaError(
                f"Another run is writing to {self.path}. Wait, or choose another --out."
            ) from error
        with acquired:
            yield

    def read_record(self) -> R:
        """The record, migrated in memory to the current format."""
        if not self.record_path.is_file():
            raise SynbaError(f"{self.path} has no {self.record_name}. Name one that SynBA wrote.")
        try:
            content = read_json(self.record_path)
            check_format_version(self.path, content["format_version"], self.format_version)
            record = msgspec.convert(content, self.record_type)
        except SynbaError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise SynbaError(
                f"{self.record_path} is not a valid SynBA record. Use another directory."
            ) from error
        if record.format_version < self.format_version:
            return self.migrate_record(record)
        return record

    def write_record(self, record: R) -> R:
        record.format_version = self.format_version
        write_json(self.record_path, record)
        return record

    def update_record(self, **changes: Any) -> R:
        """Change these fields, and keep the stored values of the others, such as `files`."""
        return self.write_record(msgspec.structs.replace(self.read_record(), **changes))

    def create_or_resume(self, record: R, *, require_empty: bool = False) -> R:
        """Store `record` in a new directory, or return the stored one if its settings are equal."""
        if self.record_path.exists():
            self.check_settings(self.read_record().settings, record.settings)
            return self.update_record(settings=record.settings)
        if require_empty and any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise SynbaError(f"{self.path} is not empty. Choose a new directory for --out.")
        self.check_writable(*record.files)
        return self.write_record(record)

    def check_settings(self, stored: Mapping[str, Any], current: Mapping[str, Any]) -> None:
        if changed := find_changed_settings(stored, current):
            raise SynbaError(
                f"{self.path} holds work done with other settings or data ({', '.join(changed)}). "
                "Choose another --out, or delete that directory."
            )

    def owns(self, name: str) -> bool:
        """Whether `name` exists and the command wrote it. Nothing else may be read or replaced."""
        path = self.path / name
        if not (path.exists() and self.record_path.exists()):
            return False
        digests = self.read_record().files.get(name)
        return digests == [] or (digests is not None and hash_file(path) in digests)

    def check_writable(self, *names: str) -> None:
        for name in names:
            if (self.path / name).exists(follow_symlinks=False) and not self.owns(name):
                raise SynbaError(
                    f"{self.path / name} exists, and SynBA did not write its content. "
                    "Move or rename it, or use another directory."
                )

    def claim(self, name: str) -> Path:
        """Register a file or subdirectory that the caller is about to create or change."""
        self.check_writable(name)
        if self.read_record().files.get(name) != []:
            self._register(name, [])
        return self.path / name

    @contextmanager
    def write_file(self, name: str) -> Iterator[Path]:
        """Like `write_atomically`. A file that the user edits later counts as the user's."""
        self.check_writable(name)
        path = self.path / name
        with write_atomically(path) as temporary_path:
            yield temporary_path
            # Both digests are accepted, since the process may die before the rename.
            self._register(name, [hash_file(p) for p in (temporary_path, path) if p.exists()])

    def claim_matching(self, record: R, markers: Mapping[str, bytes]) -> None:
        """For migrations: add to `record.files` each file that has its marker near the start."""
        for name, marker in markers.items():
            if (path := self.path / name).is_file():
                with path.open("rb") as file:
                    if marker in file.read(1024):
                        record.files[name] = []

    def _register(self, name: str, digests: list[str]) -> None:
        self.update_record(files=self.read_record().files | {name: digests})


def find_changed_settings(stored: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    """The keys whose values differ. A key that an older format did not store is not compared."""
    current = msgspec.json.decode(msgspec.json.encode(current))
    return [key for key, value in stored.items() if current.get(key) != value]
