"""The output folder: groups of files that change together, and what they were made from.

A *unit* is such a group: a stage's folder, a model, a fold. Its manifest names its files and the
fingerprint of what they depend on. A unit is written in a staging folder and then moved in; while
it moves, its manifest has no fingerprint, so a killed command leaves nothing that looks current.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

from hepclass.errors import HepclassError, InputError
from hepclass.files import write_text

STATE = ".hepclass"
FORMAT = 1
# Larger files are recognised by their size alone, to keep a run with nothing to redo quick.
_LARGEST_HASHED = 4 * 2**20


class _Manifest(NamedTuple):
    fingerprint: str | None
    signatures: dict[str, list[str]]  # While a unit moves in, a file may be the old or the new one.


@dataclass(frozen=True)
class Staging:
    """Where a unit's files are written before they are moved into the output folder."""

    root: Path

    def path(self, relative: str) -> Path:
        """Where to write what will be `relative` in the output folder."""
        if Path(relative).is_absolute() or ".." in Path(relative).parts:
            raise InputError(f"{relative!r} would lie outside the output folder.")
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

    def path(self, relative: str) -> Path:
        return self.root / relative

    def fingerprint(self, unit: str) -> str | None:
        """What the unit was last made from, or None if it was never completed."""
        return self._manifest(unit).fingerprint

    def files(self, unit: str) -> list[str]:
        return list(self._manifest(unit).signatures)

    def is_current(self, unit: str, fingerprint: str) -> bool:
        manifest = self._manifest(unit)
        return manifest.fingerprint == fingerprint and all(
            _signature(self.path(name)) in known for name, known in manifest.signatures.items()
        )

    def require_unchanged(self, unit: str, fingerprint: str) -> None:
        """Refuse to go on from a unit that was replaced while it was being read."""
        if self.fingerprint(unit) != fingerprint:
            raise HepclassError(
                f"another command, with other settings or inputs, replaced '{unit}' in {self.root} "
                "meanwhile. Jobs that share an output folder must share their settings."
            )

    def refresh(self, unit: str, fingerprint: str, write: Callable[[Staging], object]) -> bool:
        """Have `write` make the unit unless it is current. Returns whether it did."""
        if self.is_current(unit, fingerprint):
            return False
        with self.workspace(unit) as staging:
            if self.is_current(unit, fingerprint):  # Another job made it while this one waited.
                return False
            write(staging)
            self.commit(unit, fingerprint, staging)
        return True

    def outdate(self, unit: str) -> None:
        """Have the next `refresh` make the unit again."""
        with self.workspace(unit):
            self._record(unit, self._manifest(unit)._replace(fingerprint=None))

    @contextmanager
    def workspace(self, unit: str) -> Iterator[Staging]:
        """Lock a unit and give its empty staging folder. The lock dies with the process."""
        from filelock import FileLock

        staging = Staging(self.root / STATE / "staging" / unit)
        try:
            staging.root.parent.mkdir(parents=True, exist_ok=True)
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(
                f"{self.root} cannot be the output folder: {error.strerror}."
            ) from error
        with FileLock(self.root / STATE / f"{unit}.lock"):
            shutil.rmtree(staging.root, ignore_errors=True)
            (staging.root / "files").mkdir(parents=True)
            try:
                yield staging
            finally:
                shutil.rmtree(staging.root, ignore_errors=True)

    def commit(self, unit: str, fingerprint: str, staging: Staging) -> None:
        """Replace a unit's files by the staged ones, inside its `workspace`."""
        staged = staging.root / "files"
        new = {
            path.relative_to(staged).as_posix(): [_signature(path)]
            for path in sorted(staged.rglob("*"))
            if path.is_file()
        }
        old = self._manifest(unit).signatures
        for name in new.keys() - old.keys():
            _refuse_if_present(self.path(name))
        either = {name: old.get(name, []) + new.get(name, []) for name in old | new}
        self._record(unit, _Manifest(None, either))
        for name, known in either.items():
            target = self.path(name)
            if target.exists() and _signature(target) not in known:
                _set_aside(target)
            if name in new:
                target.parent.mkdir(parents=True, exist_ok=True)
                (staged / name).replace(target)
            else:
                target.unlink(missing_ok=True)
        self._record(unit, _Manifest(fingerprint, new))

    def _manifest(self, unit: str) -> _Manifest:
        path = self.root / STATE / f"{unit}.json"
        try:
            stored = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return _Manifest(None, {})
        except ValueError as error:
            raise HepclassError(f"{path} is damaged; use a new output folder.") from error
        if stored["format"] > FORMAT:
            raise InputError(f"{self.root} was written by a newer hepclass; please upgrade.")
        return _Manifest(stored["fingerprint"], stored["signatures"])

    def _record(self, unit: str, manifest: _Manifest) -> None:
        text = json.dumps({"format": FORMAT, **manifest._asdict()})
        write_text(self.root / STATE / f"{unit}.json", text)


def _signature(path: Path) -> str:
    try:
        size = path.stat().st_size
        return str(size) if size > _LARGEST_HASHED else sha256(path.read_bytes()).hexdigest()[:16]
    except (FileNotFoundError, IsADirectoryError):
        return "absent"


def _set_aside(path: Path) -> None:
    """Keep a file of ours that someone has changed, as a numbered backup."""
    backups = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    path.rename(next(backup for backup in backups if not backup.exists()))


def _refuse_if_present(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(
            f"{path} is in the way, and hepclass has no record of writing it. "
            "Move it, or choose another output folder."
        )
