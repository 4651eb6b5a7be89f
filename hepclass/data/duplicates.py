"""Events that occur more than once: dropping them, and counting them for the audit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from hepclass.arrays import Floats, Hashes, Ints
from hepclass.data.selected import Selected
from hepclass.folds import identity, mix

_PARTITION_BITS = 6
_RECORDS_IN_MEMORY = 2**17
_Key = tuple[Literal["ids", "rows"], int]  # What is hashed, and the sample


def exact_identity(ids: Sequence[Any]) -> Hashes:
    """Like the hash behind the folds, but floats that differ only beyond float32 stay apart.

    >>> ids = np.array([5 * 10**9, 5 * 10**9 + 1])
    >>> exact_identity([ids.astype(float)]).tolist() == identity([ids]).tolist()
    True
    """
    return identity([_as_integers(each) if each.dtype.kind == "f" else each for each in ids])


def _as_integers(values: Floats) -> Ints:
    """Whole numbers as themselves, and others as their bits."""
    whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    bits = np.fmin(values, np.inf).view(np.int64)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), bits)


def deduplicated(chunks: Iterable[Selected]) -> Iterator[Selected]:
    """The first row of each id. It remembers 16 bytes per event."""
    seen: list[tuple[Hashes, Hashes]] = []
    for chunk in chunks:
        content = _content(chunk)
        keys, first, index = np.unique(chunk.identity, return_index=True, return_inverse=True)
        kept_content, new = content[first], np.ones(len(keys), bool)
        for old_keys, old_content in seen:
            at = np.minimum(np.searchsorted(old_keys, keys), len(old_keys) - 1)
            known = old_keys[at] == keys
            kept_content[known] = old_content[at[known]]
            new &= ~known
        if new.any():
            _remember(seen, keys[new], kept_content[new])
        if dropped := len(chunk) - int(new.sum()):
            differing = int(np.count_nonzero(content != kept_content[index]))
            kept = chunk.take(np.sort(first[new]))
            yield replace(kept, duplicates=dropped, differing_duplicates=differing)
        else:
            yield chunk


def content_hash(chunk: Selected) -> Hashes:
    """Equal for rows with the same id, features and spectators, whatever their weights."""
    return mix(chunk.identity ^ chunk.digest) ^ identity([chunk.fold, *chunk.spectators.values()])


def _content(chunk: Selected) -> Hashes:
    return chunk.digest ^ identity([chunk.weight, *chunk.spectators.values()])


def _remember(seen: list[tuple[Hashes, Hashes]], keys: Hashes, content: Hashes) -> None:
    """Add a sorted run. Merging runs of like size keeps them few, at n log n cost in all."""
    while seen and len(seen[-1][0]) <= 2 * len(keys):
        old_keys, old_content = seen.pop()
        at = np.searchsorted(old_keys, keys)
        keys, content = np.insert(old_keys, at, keys), np.insert(old_content, at, content)
    seen.append((keys, content))


class Repeats(NamedTuple):
    """Rows beyond the first, by sample; and distinct events in common, by pair of samples."""

    ids: Counter[int]
    rows: Counter[int]
    shared: Counter[tuple[int, int]]


class RepeatFinder:
    """Finds equal ids, and equal ids with equal features, without holding all events.

    Hashes wait in a file, sorted into partitions by their first bits, so that equal ones meet
    when one partition at a time is read back.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._waiting: defaultdict[_Key, list[Hashes]] = defaultdict(list)
        self._count = 0
        # For each sorted run in the file: where each partition starts, and where the last ends.
        self._runs: defaultdict[_Key, list[list[int]]] = defaultdict(list)

    def add(self, sample: int, chunk: Selected) -> None:
        self._waiting["ids", sample].append(chunk.identity)
        self._waiting["rows", sample].append(mix(chunk.identity ^ chunk.digest))
        self._count += len(chunk)
        if self._count > _RECORDS_IN_MEMORY:
            self._spill()

    def finish(self) -> Repeats:
        self._spill()
        repeats = Repeats(Counter(), Counter(), Counter())
        for partition in range(2**_PARTITION_BITS):
            distinct = {}
            for (kind, sample), runs in self._runs.items():
                stored = b"".join(self._read(*run[partition : partition + 2]) for run in runs)
                hashes = np.sort(np.frombuffer(stored, np.uint64))
                repeated = np.flatnonzero(hashes[1:] == hashes[:-1])
                getattr(repeats, kind)[sample] += len(repeated)
                if kind == "rows":
                    distinct[sample] = np.delete(hashes, repeated)
            _count_shared(distinct, repeats.shared)
        return repeats

    def _spill(self) -> None:
        firsts = np.arange(2**_PARTITION_BITS, dtype=np.uint64) << np.uint64(64 - _PARTITION_BITS)
        for key, parts in self._waiting.items():
            hashes, start = np.sort(np.concatenate(parts)), self._file.tell()
            self._file.write(hashes.data)
            places = [*np.searchsorted(hashes, firsts).tolist(), len(hashes)]
            self._runs[key].append([start + 8 * at for at in places])
        self._waiting.clear()
        self._count = 0

    def _read(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(stop - start)


def _count_shared(distinct: dict[int, Hashes], shared: Counter[tuple[int, int]]) -> None:
    pooled = np.sort(np.concatenate([np.empty(0, np.uint64), *distinct.values()]))
    repeated = pooled[1:][pooled[1:] == pooled[:-1]]
    if not len(repeated):
        return
    involved = {sample: own[np.isin(own, repeated)] for sample, own in distinct.items()}
    for one, other in combinations([sample for sample, own in involved.items() if len(own)], 2):
        if count := len(np.intersect1d(involved[one], involved[other], assume_unique=True)):
            shared[one, other] += count
