"""Checks that the files of a sample belong together, and agree with its settings."""

from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from hepclass.config.data import DataSettings
from hepclass.data.formats.base import Reader
from hepclass.data.readers import Piece, open_source
from hepclass.data.sources import sample_sources
from hepclass.errors import InputError, nearest
from hepclass.expressions.expression import quote

_FILES_SEARCHED_FOR_ADVICE = 20


def consistent(work: Iterable[Piece], data: DataSettings, sample: str) -> Iterator[Piece]:
    """Yield the pieces unchanged, and raise at one that does not fit the sample."""
    firsts: dict[int, tuple[str, str]] = {}
    never_seen: frozenset[str] | None = None
    for piece in work:
        traits = piece.traits
        for place, tree in traits.found_trees.items():
            file, first = firsts.setdefault(place, (piece.label, tree))
            if tree != first:
                raise InputError(
                    f"{'the friend of ' * bool(place)}{file} holds the tree {first!r}, but "
                    f"{'that of ' * bool(place)}{piece.label} holds {tree!r}. If both belong to "
                    "this sample, write each as FILE:TREE."
                )
        if traits.weight != 1 and data.samples[sample].cross_section:
            raise InputError(
                f"{piece.label} has a tree weight of {traits.weight:g}, and `cross_section` would "
                "normalise it a second time. If the tree weight is the normalisation, remove "
                "`cross_section`. For a further factor, use `scale`."
            )
        never_seen = traits.absent if never_seen is None else never_seen & traits.absent
        yield piece
    for name in sorted(never_seen or ()):
        _require_somewhere(data, name)


def _require_somewhere(data: DataSettings, name: str) -> None:
    """A default must not hide a misspelt name."""
    known: dict[str, None] = {}
    for reader in _all_tables(data):
        if reader.column(name):
            return
        known |= dict.fromkeys(reader.names)
    raise InputError(f"no file of any sample has a column {name!r}.{nearest(name, known)}")


def default_advice(data: DataSettings, name: str) -> str:
    """A sentence for a column that one file lacks, if another has it."""
    if data.lumi_mask and name in (data.lumi_mask.run, data.lumi_mask.block):
        return (
            " `lumi_mask` needs it. If it has another name, write "
            "`lumi_mask: {files: FILE, run: COLUMN, block: COLUMN}`."
        )
    tables = islice(_all_tables(data), _FILES_SEARCHED_FOR_ADVICE)
    try:
        if not any(reader.kind(name) == "number" for reader in tables):
            return ""
    except InputError:  # That file's error is reported once this one is corrected.
        return ""
    return f" Other files have it. For a default where it is absent, write Alt$({quote(name)}, 0)."


def _all_tables(data: DataSettings) -> Iterator[Reader]:
    """The first of each sample, then the second, and so on."""
    for sources in zip_longest(*(sample_sources(data, sample) for sample in data.samples)):
        yield from map(open_source, filter(None, sources))
