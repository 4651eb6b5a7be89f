"""The output folder: groups of files that change together, and what they were made from.

A *unit* is such a group, for example a stage's folder. Its record lists its files and the
fingerprint of what they depend on. A unit is written in a staging folder and then moved in. During
the move its record has no fingerprint, so a killed command leaves nothing that looks current.

Equal fingerprints mean equal settings, and inputs with equal names, sizes and times. *Marks* also
check the inputs' content: it counts as unchanged if any one mark is still the same.
"""

import errno
import fcntl
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from hepclass.engine.progress import Progress
from hepclass.errors import HepclassError, InputError
from hepclass.files import has_signature, naming_a_full_disk, signature, write_text

STATE = ".hepclass"
FORMAT = 1


class Record(BaseModel, frozen=True):
    """What `.hepclass/UNIT.json` holds."""

    fingerprint: str | None
    signatures: dict[str, list[str]]
    """The checksums of each file. During the move there are two, for the old and the new file."""
    marks: list[str] = []
    """The first release wrote none."""
    owner: list[str] = []
    """The config that made it, if recorded: as an absolute path, and relative to this folder."""


_NO_RECORD = Record(fingerprint=None, signatures={})


@dataclass(frozen=True)
class Staging:
    """Where a unit's files are written before they are moved into the output folder."""

    root: Path

    def path(self, relative: str) -> Path:
        """Where to write what will be `relative` in the output folder."""
        if Path(relative).is_absolute() or ".." in Path(relative).parts:
            raise InputError(f"{relative!r} would be outside the output folder.")
        path = self.root / "files" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_text(self, relative: str, text: str) -> None:
        self.path(relative).write_text(text, encoding="utf-8")

    @property
    def scratch(self) -> Path:
        """A folder for temporary files, removed when the unit is done or next tried."""
        path = self.root / "scratch"
        path.mkdir(exist_ok=True)
        return path


@dataclass(frozen=True)
class OutputFolder:
    """An output folder, which any number of processes may share."""

    root: Path
    progress: Progress = field(default_factory=lambda: Progress(quiet=True), compare=False)

    def path(self, relative: str) -> Path:
        return self.root / relative

    def record(self, unit: str) -> Record:
        """A unit's record. A missing or damaged one counts as empty."""
        try:
            stored = json.loads(self._record_path(unit).read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(f"{self.root} was written by a newer hepclass; please upgrade.")
            return Record.model_validate(stored)
        except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
            return _NO_RECORD

    def fingerprint(self, unit: str) -> str | None:
        """What the unit was last made from, or None if it was never completed."""
        return self.record(unit).fingerprint

    def units(self, pattern: str) -> list[str]:
        """The recorded units whose names match a glob."""
        return sorted(path.stem for path in (self.root / STATE).glob(f"{pattern}.json"))

    def files(self, unit: str) -> list[str]:
        return list(self.record(unit).signatures)

    def is_current(self, unit: str, fingerprint: str, marks: Iterable[str] = ()) -> bool:
        record = self.record(unit)
        return (
            record.fingerprint == fingerprint
            and (not marks or any(mark in record.marks for mark in marks))
            and all(
                has_signature(self.path(name), each) for name, each in record.signatures.items()
            )
        )

    def require_unchanged(self, unit: str, fingerprint: str) -> None:
        """Raise if another command has replaced a unit that this one has read."""
        if self.fingerprint(unit) != fingerprint:
            raise HepclassError(
                f"another command, with other settings or inputs, replaced '{unit}' in {self.root} "
                "meanwhile. Jobs that share an output folder must share their settings."
            )

    def refresh(
        self,
        unit: str,
        fingerprint: str,
        write: Callable[[Staging], object],
        marks: Iterable[str] = (),
        owner: Iterable[str] = (),
    ) -> None:
        """Call `write` to make the unit, unless it is current."""
        if self.is_current(unit, fingerprint, marks):
            return
        with self.staging(unit) as staging:
            if not self.is_current(unit, fingerprint, marks):  # Another job may have made it.
                marks = list(marks)  # Taken before the inputs are read.
                write(staging)
                self.commit(unit, fingerprint, staging, marks, owner)

    def amend(self, unit: str, seen: Record, **changes: object) -> None:
        """Change a record, unless another job has changed it and it no longer equals `seen`."""
        with self.staging(unit):
            if self.record(unit) == seen:
                self._write_record(unit, seen.model_copy(update=changes))

    @contextmanager
    def staging(self, unit: str) -> Iterator[Staging]:
        """Lock a unit and give its empty staging folder."""
        staging = Staging(self.root / STATE / "staging" / unit)
        with naming_a_full_disk(self.root):
            try:
                staging.root.parent.mkdir(parents=True, exist_ok=True)
            except (NotADirectoryError, FileExistsError, PermissionError) as error:
                raise InputError(
                    f"{self.root} cannot be the output folder: {error.strerror}."
                ) from error
            with self._lock(unit):
                shutil.rmtree(staging.root, ignore_errors=True)
                (staging.root / "files").mkdir(parents=True)
                try:
                    yield staging
                finally:
                    shutil.rmtree(staging.root, ignore_errors=True)

    def commit(
        self,
        unit: str,
        fingerprint: str,
        staging: Staging,
        marks: Iterable[str] = (),
        owner: Iterable[str] = (),
    ) -> None:
        """Replace a unit's files by the staged ones, inside its `staging`."""
        staged = staging.root / "files"
        new = {
            path.relative_to(staged).as_posix(): [signature(path)]
            for path in sorted(staged.rglob("*"))
            if path.is_file()
        }
        record = self.record(unit)
        old = record.signatures
        if not (record is _NO_RECORD and self._was_written(unit, new)):
            for name in new.keys() - old.keys():
                _refuse_if_present(self.path(name), new[name])
        either = {name: old.get(name, []) + new.get(name, []) for name in old | new}
        self._write_record(unit, Record(fingerprint=None, signatures=either, owner=record.owner))
        for name, known in either.items():
            target = self.path(name)
            if target.exists() and not name.startswith(STATE) and not has_signature(target, known):
                _back_up(target)
            if name in new:
                target.parent.mkdir(parents=True, exist_ok=True)
                (staged / name).replace(target)
            else:
                target.unlink(missing_ok=True)
        done = Record(fingerprint=fingerprint, signatures=new, marks=list(marks), owner=list(owner))
        self._write_record(unit, done)

    @contextmanager
    def _lock(self, unit: str) -> Iterator[None]:
        """Use flock, which ends with the process. A lock file would remain after a kill."""
        with (self.root / STATE / f"{unit}.lock").open("a") as file:
            try:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    self.progress.note(f"Waiting for another job, which is making '{unit}'")
                    fcntl.flock(file, fcntl.LOCK_EX)
            except OSError as error:
                if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL):
                    raise
                raise InputError(
                    f"{self.root} cannot be the output folder: its file system has no locks "
                    f"(flock: {error.strerror}). Choose a folder on another file system with -o."
                ) from error
            yield

    def _was_written(self, unit: str, names: Iterable[str]) -> bool:
        """Whether a unit that has no usable record shows signs that hepclass made it before."""
        if self._record_path(unit).exists():
            return True
        for name in names:
            if (name.startswith(STATE) or name.endswith(STATE)) and self.path(name).exists():
                return True  # Only hepclass uses this folder and this suffix.
            with suppress(OSError):
                if b'"hepclass":' in self.path(f"{Path(name).parts[0]}/summary.json").read_bytes():
                    return True
        return False

    def _record_path(self, unit: str) -> Path:
        return self.root / STATE / f"{unit}.json"

    def _write_record(self, unit: str, record: Record) -> None:
        write_text(self._record_path(unit), json.dumps({"format": FORMAT, **record.model_dump()}))


def _back_up(path: Path) -> None:
    """Rename an output file that someone has edited to a numbered backup."""
    backups = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    path.rename(next(backup for backup in backups if not backup.exists()))


def _refuse_if_present(path: Path, new: list[str]) -> None:
    if (path.exists() or path.is_symlink()) and not has_signature(path, new):
        raise InputError(
            f"{path} already exists, and hepclass has no record of writing it. "
            "Move it, or choose another output folder."
        )
