"""Keeping what was read from the inputs in a scratch folder, for tasks that all need the same."""

import fcntl
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from hepclass.data.formats.base import Chunk
from hepclass.data.stretches import Stretch

Item = TypeVar("Item")


def spooled(folder: Path, read: Callable[[], Iterable[Item]]) -> Iterator[Item]:
    """The items of `read`. The first task stores them, one by one, while any others wait."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            for number, item in enumerate(read()):
                _store(folder / f"item{number}", item)
            (folder / "done").touch()
    for number in count():
        if not (path := folder / f"item{number}").exists():
            return
        yield pickle.loads(path.read_bytes())


def _store(path: Path, value: object) -> None:
    path.write_bytes(pickle.dumps(value, protocol=5))


@dataclass(frozen=True)
class _StoredColumns(Mapping[str, Any]):
    paths: dict[str, Path]

    def __getitem__(self, name: str) -> Any:
        return pickle.loads(self.paths[name].read_bytes())

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def spooled_stretches(
    folder: Path, read: Callable[[], Iterable[Stretch]], needs: Sequence[Collection[str]]
) -> Iterator[Stretch]:
    """Each column has its own file, so that a task still holds only those that it is using."""

    def stored() -> Iterator[Stretch]:
        numbers = count()
        for stretch in read():
            paths: dict[str, Path] = {}
            for columns in stretch.in_turn(needs):
                for name in columns.keys() - paths.keys():
                    paths[name] = folder / f"column{next(numbers)}"
                    _store(paths[name], columns[name])
            yield replace(stretch, table=Chunk(stretch.start, len(stretch), _StoredColumns(paths)))

    return spooled(folder, stored)
