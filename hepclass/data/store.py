"""The event store: one Parquet file that pandas opens, and that loads one row group at a time."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_64

from hepclass.arrays import Matrix
from hepclass.config.base import Settings
from hepclass.data.arrow import from_arrow, labelled, to_arrow
from hepclass.data.disk_matrix import DiskMatrix
from hepclass.data.events import Events, SampleInfo
from hepclass.data.selected import Selected
from hepclass.files import digest
from hepclass.recipe import Recipe, stack_features

_KEY = "hepclass"
_ORIGIN = ("sample", "file", "entry")
_PER_EVENT: dict[str, Any] = {
    "weight": np.float64,
    "fold": np.int16,
    "validation": np.bool_,
    "trainable": np.bool_,
    "identity": np.uint64,
}
# Models are kept while these, and their own columns, stay the same. A change here retrains them.
_TRAINED_FROM = ("file", "entry", "weight", "fold", "validation", "trainable", "identity")
_GROUP_BYTES = 8 * 2**20
_FEWEST_GROUP_ROWS = 2**14

# A row group by column name, with the index of each event's file under "file".
RowGroup = dict[str, Any]


class _Contents(Settings):
    """The store's Parquet metadata."""

    samples: list[SampleInfo]
    features: dict[str, str]
    """The column of each feature: its name, unless that is taken."""
    spectators: dict[str, str]
    has_ids: bool = True
    row_groups: list[int] = []
    """The sample of each row group."""


class StoreWriter:
    """`write` each sample's `row_groups`, and then `close` it."""

    def __init__(self, path: Path, samples: Sequence[SampleInfo], recipe: Recipe) -> None:
        self.digests: dict[str, dict[str, Any]] = {}
        """Of each simulated sample: its `events`, and each of its `features` and `spectators`."""
        taken = {*_ORIGIN, *_PER_EVENT}
        self._contents = contents = _Contents(
            samples=list(samples),
            features=_free_names(recipe.features, "feature", taken),
            spectators=_free_names(recipe.spectators, "spectator", taken),
            has_ids=bool(recipe.event_id),
        )
        label = pa.dictionary(pa.int32(), pa.string())
        types = {"sample": label, "file": label, "entry": pa.int64()}
        types |= {name: pa.from_numpy_dtype(kind) for name, kind in _PER_EVENT.items()}
        types |= dict.fromkeys(contents.features.values(), pa.float32())
        types |= dict.fromkeys(contents.spectators.values(), pa.float64())
        self._schema = pa.schema([pa.field(*each, nullable=False) for each in types.items()])
        # Measurements hardly compress, and trying would take longer than reading the input.
        self._writer = pq.ParquetWriter(
            path,
            self._schema,
            compression="none",
            use_dictionary=["sample", "file", "fold"],
            write_statistics=["sample"],
            write_batch_size=2**16,
        )

    def close(self) -> None:
        with self._writer:
            self._writer.add_key_value_metadata({_KEY: self._contents.model_dump_json()})

    def row_groups(self, chunks: Iterable[Selected]) -> Iterator[RowGroup]:
        """Chunks joined until they are worth a row group."""
        size = max(_FEWEST_GROUP_ROWS, _GROUP_BYTES // (4 * len(self._schema)))
        waiting: list[RowGroup] = []
        count = 0
        for chunk in filter(len, chunks):
            waiting.append(self._rows(chunk))
            count += len(chunk)
            if count >= size:
                yield _joined(waiting)
                waiting, count = [], 0
        if waiting:
            yield _joined(waiting)

    def write(
        self, groups: Iterable[RowGroup], *, sample: str, files: Sequence[str], scale: float
    ) -> None:
        contents = self._contents
        index = [info.name for info in contents.samples].index(sample)
        hashed = (*_TRAINED_FROM, *contents.features.values(), *contents.spectators.values())
        simulated = contents.samples[index].role != "data"
        hashes = {column: xxh3_64() for column in hashed if simulated}
        for rows in groups:
            for column, content in hashes.items():
                content.update(np.ascontiguousarray(rows[column]).data)
            n = len(rows["entry"])
            columns = {name: to_arrow(values) for name, values in rows.items()} | {
                "sample": labelled(np.zeros(n, np.int32), [sample]),
                "file": labelled(rows["file"], files),
                "weight": to_arrow(rows["weight"] * scale),
            }
            arrays = [columns[name] for name in self._schema.names]
            self._writer.write_table(pa.Table.from_arrays(arrays, schema=self._schema), n)
            contents.row_groups.append(index)
        if simulated:
            found = {column: content.hexdigest() for column, content in hashes.items()}
            self.digests[sample] = {
                # The last digits of a scale depend on the order in which weights were added up.
                "events": digest([f"{scale:.8e}", *(found[column] for column in _TRAINED_FROM)]),
                "features": {name: found[column] for name, column in contents.features.items()},
                "spectators": {name: found[column] for name, column in contents.spectators.items()},
            }

    def _rows(self, chunk: Selected) -> RowGroup:
        contents = self._contents
        return {
            "file": np.full(len(chunk), chunk.source, np.int32),
            "entry": chunk.entry,
            **{name: np.asarray(getattr(chunk, name), kind) for name, kind in _PER_EVENT.items()},
            **dict(zip(contents.features.values(), chunk.feature_columns, strict=True)),
            **{column: chunk.spectators[name] for name, column in contents.spectators.items()},
        }


def _free_names(names: Iterable[str], prefix: str, taken: set[str]) -> dict[str, str]:
    columns = {}
    for name in names:
        column = name
        while column in taken:
            column = f"{prefix}:{column}"
        taken.add(column)
        columns[name] = column
    return columns


def _joined(parts: Sequence[RowGroup]) -> RowGroup:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class _Part:
    """The simulated events of an open store."""

    def __init__(self, file: pq.ParquetFile, only: Collection[str] | None) -> None:
        self.file = file
        self.contents = _Contents.model_validate_json(file.metadata.metadata[_KEY.encode()])
        everyone = self.contents.samples
        simulated = (info for info in everyone if info.role != "data")
        self.samples = tuple(info for info in simulated if only is None or info.name in only)
        self.groups = {
            group: self.samples.index(everyone[sample])
            for group, sample in enumerate(self.contents.row_groups)
            if everyone[sample] in self.samples
        }
        self.lengths = [file.metadata.row_group(group).num_rows for group in self.groups]

    def tables(self, names: Iterable[str]) -> Iterator[tuple[slice, pa.Table]]:
        """These columns of each row group, with the place of its rows among all."""
        # By position, since pyarrow takes a dot in a name for a nested field.
        columns = list(map(self.file.schema_arrow.get_field_index, names))
        for group, ends in zip(self.groups, pairwise([0, *accumulate(self.lengths)]), strict=True):
            yield slice(*ends), self.file.reader.read_row_group(group, columns, use_threads=False)

    def arrays(self, types: Mapping[str, Any]) -> dict[str, Any]:
        arrays = {name: np.empty(sum(self.lengths), kind) for name, kind in types.items()}
        for rows, table in self.tables(types):
            for name, values in arrays.items():
                values[rows] = from_arrow(table[name])
        return arrays

    def matrix(self, names: Sequence[str], on_disk: Path | None) -> Matrix:
        shape, columns = (sum(self.lengths), len(names)), [self.contents.features[n] for n in names]
        blocks = (
            (rows, stack_features([from_arrow(table[name]) for name in columns], len(table)))
            for rows, table in (self.tables(columns) if names else ())
        )
        if on_disk is not None and all(shape):
            with tempfile.TemporaryFile(dir=on_disk) as file:
                file.writelines(block.data for _, block in blocks)
                return DiskMatrix(file, shape)
        matrix = np.empty(shape, np.float32)
        for rows, block in blocks:
            matrix[rows] = block
        return matrix


def load_events(
    path: Path,
    *,
    features: Sequence[str] | None = None,
    spectators: Sequence[str] | None = None,
    on_disk: Path | None = None,
    samples: Collection[str] | None = None,
) -> Events:
    """The signal and background events. Collision data are only read through `visible_data`.

    `features`, `spectators` and `samples` default to all. With the folder `on_disk`, the features
    go to a temporary file there.
    """
    with pq.ParquetFile(path, pre_buffer=False) as file:
        part = _Part(file, samples)
        stored = part.contents.spectators
        columns = part.contents.features | stored  # A feature can serve as a spectator.
        wanted = {name: columns[name] for name in (stored if spectators is None else spectators)}
        names = tuple(part.contents.features if features is None else features)
        arrays = part.arrays(_PER_EVENT | dict.fromkeys(wanted.values(), np.float64))
        events = Events(
            samples=part.samples,
            feature_names=names,
            features=part.matrix(names, on_disk),
            spectators={name: arrays[column] for name, column in wanted.items()},
            sample=np.repeat(np.array(list(part.groups.values()), np.int16), part.lengths),
            has_ids=part.contents.has_ids,
            **{name: arrays[name] for name in _PER_EVENT},
        )
    pa.default_memory_pool().release_unused()
    return events


def origin(path: Path, samples: Collection[str] | None = None) -> pa.Table:
    """`sample`, `file` and `entry` of the simulated events, in the order of `load_events`."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        part = _Part(file, samples)
        return pa.concat_tables(table for _, table in part.tables(_ORIGIN))
