"""Opening a source with the reader for its format, and dividing the reading into tasks."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Chunk, Load, Reader, blamed_on
from hepclass.data.formats.chain import ChainReader
from hepclass.data.formats.foreign import refuse_foreign
from hepclass.data.formats.friends import FriendsReader
from hepclass.data.lookup import Lookup, look_up
from hepclass.data.sources import Source, format_of_name
from hepclass.engine.executor import Executor
from hepclass.errors import InputError

# A file up to this size is read by the task that opens it.
SMALL_FILE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Traits:
    """What was found on opening a source, apart from its columns."""

    found_trees: Mapping[int, str] = field(default_factory=dict)
    """The trees that the user did not name: 0 is the table's own, and the others its friends'."""
    weight: float = 1.0
    absent: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Piece:
    """One task's share of the reading: `load()` gives a chunk of `sources[index]`."""

    index: int
    label: str
    load: Load
    traits: Traits = Traits()


def format_of(source: Source, access: Access) -> str:
    """By the suffix, so that a damaged file is called what it is; else by the first bytes."""
    by_content = {b"root": "root", b"PAR1": "parquet", b"ARRO": "feather"}
    return format_of_name(source.name) or by_content.get(access.read(0, 4), "text")


def open_source(source: Source) -> Reader:
    """A table's reader. Its `source.tree` is the tree that was found, and None outside ROOT."""
    with blamed_on(source.name):
        reader = _open_alone(replace(source, friends=()))
    if source.ordered_like:
        _require_nominal_order(reader, open_source(source.ordered_like))
    if not source.friends:
        return reader
    friends = [open_source(friend) for friend in source.friends]
    found = replace(source, tree=reader.source.tree, friends=tuple(f.source for f in friends))
    with blamed_on(source.name):
        return FriendsReader(found, reader, friends)


def _require_nominal_order(varied: Reader, nominal: Reader) -> None:
    try:
        for _ in FriendsReader(varied.source, varied, [nominal]).chunks([]):
            pass
    except InputError as error:
        raise InputError(
            f"{varied.label} does not have the events of {nominal.label} in their order, so the "
            "nominal friends do not fit it. Give the variation its own `friends`."
        ) from error


def first_with_columns(sources: Iterable[Source]) -> Reader | None:
    """The first table that has columns. A job that kept no event may write a tree without."""
    return next((reader for reader in map(open_source, sources) if reader.names), None)


def _open_alone(source: Source) -> Reader:
    access = Access(source)
    file_format = format_of(source, access)
    if file_format == "parquet":
        from hepclass.data.formats.parquet import ParquetReader

        return ParquetReader(replace(source, tree=None), access)
    if file_format != "root":
        refuse_foreign(source, access)
    if file_format == "feather":
        from hepclass.data.formats.feather import FeatherReader

        return FeatherReader(replace(source, tree=None), access)
    if file_format == "text":
        from hepclass.data.formats.text import TextReader

        return TextReader(replace(source, tree=None), access)
    from hepclass.data.formats.rntuple import RNTupleReader
    from hepclass.data.formats.root_file import RNTUPLE, RootFile
    from hepclass.data.formats.ttree import TTreeReader

    file = RootFile(source, access)
    pattern = source.tree or file.only_tree()
    readers: list[Reader] = []
    for name in file.matching(pattern):
        own, tree = replace(source, tree=name), file.get(name)
        is_rntuple = tree.classname == RNTUPLE
        readers.append(RNTupleReader(own, tree) if is_rntuple else TTreeReader(own, file, tree))
    if readers[0].source.tree == pattern:
        return readers[0]
    return ChainReader(replace(source, tree=pattern), readers)


def pieces(
    sources: Sequence[Source],
    names: Iterable[str],
    executor: Executor,
    *,
    optional: Collection[str] = (),
) -> Iterator[Piece]:
    """The chunks of all sources in order, for `executor.map`. An empty table gives none.

    A file may lack the `optional` columns, which only `Alt$(column, default)` can then read.
    """
    plans = executor.map(partial(_plan, set(names), optional, remote=executor.remote), sources)
    for index, (source, plan) in enumerate(zip(sources, plans, strict=True)):
        if isinstance(plan.loads, list):
            loads: Iterable[Load] = plan.loads
        else:
            reader = plan.loads or open_source(source)
            loads = reader.loads(plan.lookup.stored, threads=executor.threads)
        for load in loads:
            yield Piece(index, source.name, partial(plan.lookup.completed, load), plan.traits)


class _Plan(NamedTuple):
    lookup: Lookup
    traits: Traits
    loads: Reader | list[Load] | None


def _plan(names: set[str], optional: Collection[str], source: Source, *, remote: bool) -> _Plan:
    reader = open_source(source)
    with blamed_on(reader.label):
        lookup = look_up(reader, names, optional)
    pairs = zip((source, *source.friends), (reader.source, *reader.source.friends), strict=True)
    found = {at: own.tree for at, (given, own) in enumerate(pairs) if own.tree and not given.tree}
    loads = (_loads_for_workers if remote else _loads)(reader, sorted(lookup.stored))
    return _Plan(lookup, Traits(found, reader.weight, frozenset(lookup.absent)), loads)


def _loads(reader: Reader, names: Sequence[str]) -> Reader | list[Load]:
    if not _is_small(reader.source):
        return reader
    first = list(islice(reader.loads(names), 2))  # A small file may still unpack to many chunks.
    return [load() for load in first] if len(first) < 2 else reader


def _loads_for_workers(reader: Reader, names: Sequence[str]) -> list[Load] | None:
    """Calls that any machine can make. None for a large text file, which is read in sequence."""
    if reader.format == "text":
        return list(reader.chunks(names)) if _is_small(reader.source) else None
    return [partial(_read_span, reader.source, names, *span) for span in reader.spans(names)]


def _read_span(source: Source, names: Sequence[str], start: int, stop: int) -> Chunk:
    return Chunk(start, stop - start, open_source(source).read(names, start, stop))


def _is_small(source: Source) -> bool:
    files = (source, *source.friends)
    return all(not each.remote and (each.stamp().size or 0) <= SMALL_FILE_BYTES for each in files)
