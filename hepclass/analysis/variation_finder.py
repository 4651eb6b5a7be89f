"""Each sample's variations in full: suffixes as columns, and lists of weights one by one.

All is checked against the sample's first file, so that a misspelling fails before any long work.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from hepclass.analysis.context import Analysis
from hepclass.analysis.scored import categories_of
from hepclass.analysis.tables import SampleTables
from hepclass.config.systematics import Systematic, Variation
from hepclass.data.event_weight import EventWeight
from hepclass.data.formats.base import Reader
from hepclass.data.lookup import look_up
from hepclass.data.readers import first_with_columns
from hepclass.data.replacements import Replacements
from hepclass.data.selection import varied_sources
from hepclass.errors import InputError, blaming, nearest, prefixed
from hepclass.expressions.expression import quote
from hepclass.recipe import CompiledRecipe

# By `up` and `down`, or by the text of each of `weights`; and then by sample.
Variations = dict[str, dict[str, Variation]]

_ITEMS = re.compile(r"([\w.]+|`[^`]+`)\s*\[([\d\s,:]*[,:][\d\s,:]*)\]")
# Endings of nominal columns, in place of which a twin has its own.
NOMINAL_ENDING = re.compile(r"_(nom|nominal|nosys)$", re.IGNORECASE)
_FIRST_ENTRIES = 1000
_LEAVE_OUT = "If this systematic is not for it, name the others under `samples`."


class VariationFinder:
    def __init__(self, analysis: Analysis, tables: SampleTables) -> None:
        self._analysis, self._tables = analysis, tables
        self._compiled = cache(lambda sample: analysis.split.recipes[sample].compile())
        self._used, self._length = cache(self._used_columns), cache(self._list_length)

    def variations(self, name: str, systematic: Systematic, samples: Sequence[str]) -> Variations:
        at, found = ("significance", "systematics", name), Variations()
        if systematic.weights:
            with blaming(*at, "weights"):
                for text in self._members(systematic.weights, samples):
                    found[text] = dict.fromkeys(samples, Variation(weight=text))
                    for sample in samples:
                        self._require_columns(sample, found[text][sample])
            return found
        with blaming(*at, "suffix"):
            twins = self._twins(systematic, samples)
        for side in ("up", "down"):
            if (given := systematic.sides.get(side)) or side in twins:
                with blaming(*at, side if given else "suffix"):
                    found[side] = {
                        sample: self._completed(sample, given, twins.get(side, {}).get(sample, {}))
                        for sample in samples
                    }
        return found

    def _completed(self, sample: str, given: Variation | None, twins: dict[str, str]) -> Variation:
        variation = given or Variation(columns=twins)
        reader = self._tables.first(sample)
        if variation.reads_other_tables:
            data = self._analysis.config.data
            reader = first_with_columns(varied_sources(data, sample, variation))
        # A column's name stands for itself, even if it reads like an expression.
        columns = {
            old: quote(new) if reader and _has(reader, new) else new
            for old, new in (twins | variation.columns).items()
        }
        variation = variation.model_copy(update={"columns": columns})
        self._require_columns(sample, variation, reader)
        _refuse_twins_as_features(self._compiled(sample), columns)
        return variation

    def _require_columns(
        self, sample: str, variation: Variation, reader: Reader | None = None
    ) -> None:
        compiled = self._compiled(sample)
        factor = EventWeight([variation.weight or "1"], compiled.recipe)
        needed = (
            factor.columns - factor.defaulted | Replacements(variation.columns, compiled).columns
        )
        if reader := reader or self._tables.first(sample):
            computed = {*compiled.recipe.define, *compiled.features, *compiled.spectators}
            for name in computed.intersection(variation.columns):
                if not _has(reader, name):
                    raise InputError(
                        f"{name!r} is computed by the config, and only columns of the files can be "
                        "replaced. Vary the columns that it is computed from."
                    )
            with prefixed(f"sample {sample!r}"):
                reader.require(look_up(reader, needed).stored)

    def _used_columns(self, sample: str) -> frozenset[str]:
        compiled = self._compiled(sample)
        weight = EventWeight(self._analysis.config.data.weight_factors(sample), compiled.recipe)
        cuts = compiled.selection_columns | categories_of(self._analysis, sample).columns
        return compiled.variable_columns | cuts | weight.columns

    def _twins(
        self, systematic: Systematic, samples: Sequence[str]
    ) -> dict[str, dict[str, dict[str, str]]]:
        """By side and sample. A twin that one file or one side has, all must have."""
        suffixes = {side: ending for side, ending in systematic.suffix or () if ending}
        readers = {s: reader for s in samples if suffixes and (reader := self._tables.first(s))}
        twins: dict[str, dict[str, str]] = {}
        for side, ending in suffixes.items():
            twins[side] = {
                column: twin
                for sample, reader in readers.items()
                for column in self._used(sample)
                for twin in _twin_names(column, ending)
                if _has(reader, twin)
            }
            if readers and not twins[side]:
                raise InputError(
                    f"no column that the analysis uses has a twin that ends in {ending!r}."
                    + nearest(ending, self._endings(readers))
                )
        varied = set[str]().union(*twins.values())
        found = {
            side: {
                sample: {
                    column: twins[side].get(column) or _twin_names(column, ending)[0]
                    for column in sorted(varied & self._used(sample))
                }
                for sample in samples
            }
            for side, ending in suffixes.items()
        }
        for sample, reader in readers.items():
            if varied.isdisjoint(self._used(sample)):
                raise InputError(f"the sample {sample!r} uses no varied column. {_LEAVE_OUT}")
            for name in (name for each in found.values() for name in each[sample].values()):
                if not _has(reader, name):
                    raise InputError(
                        f"the sample {sample!r} has no column {name!r}, though that variable is "
                        f"varied elsewhere.{nearest(name, reader.names)} {_LEAVE_OUT}"
                    )
        return found

    def _endings(self, readers: dict[str, Reader]) -> Iterator[str]:
        for sample, reader in readers.items():
            for stem in (NOMINAL_ENDING.sub("", column) for column in sorted(self._used(sample))):
                longer = (name for name in reader.names if name.startswith(stem))
                yield from filter(None, (name.removeprefix(stem) for name in longer))

    def _members(self, texts: Iterable[str], samples: Sequence[str]) -> list[str]:
        members = [each for text in texts for each in self._items(text, samples)]
        if len(set(members)) < len(members):
            repeated = next(each for each in members if members.count(each) > 1)
            raise InputError(f"{repeated!r} is listed twice.")
        return members

    def _items(self, text: str, samples: Sequence[str]) -> list[str]:
        """`w[0,2:4]` is w[0], w[2] and w[3], also within an expression. `w` is all its items."""
        text = text.strip()
        column, places = found.groups() if (found := _ITEMS.search(text)) else (text, ":")
        if found and _ITEMS.search(text, found.end()):
            raise InputError(f"{text!r} has two lists of indices. Give each list its own item.")
        first = next(filter(None, map(self._tables.first, samples)), None)
        if not (found or (first and first.kind(column.strip("`")) == "list")):
            return [text]
        lengths = {
            sample: length
            for sample in samples
            if (length := self._length(sample, column.strip("`"))) is not None
        }
        indices, longest = list[int](), max(lengths.values(), default=1)
        for part in places.split(","):
            if not (ends := re.fullmatch(r"\s*(?:(\d+)|(\d*)\s*:\s*(\d*))\s*", part)):
                raise InputError(f"{text!r} has {part.strip()!r} in place of an index or FROM:TO.")
            one, low, high = ends.groups()
            indices += [int(one)] if one else range(int(low or 0), int(high or max(longest, 1)))
        if not indices:
            raise InputError(f"{text!r} names no weight.")
        for sample, length in lengths.items():
            if length <= max(indices):
                raise InputError(
                    f"the sample {sample!r} lacks these weights: its {column} has {length} "
                    f"item(s), and item {max(indices)} is asked for. {_LEAVE_OUT}"
                )
        before, after = (text[: found.start()], text[found.end() :]) if found else ("", "")
        return [f"{before}{column}[{index}]{after}" for index in indices]

    def _list_length(self, sample: str, column: str) -> int | None:
        """The longest among the first entries. None if the sample has no entry."""
        import awkward as ak

        if not ((reader := self._tables.first(sample)) and reader.entries):
            return None
        if reader.kind(column) != "list":
            raise InputError(
                f"the sample {sample!r} lacks these weights: it has no list column {column!r}."
                f"{nearest(column, reader.names)} {_LEAVE_OUT}"
            )
        return int(ak.max(ak.num(reader.read([column], 0, _FIRST_ENTRIES)[column])))


def _twin_names(column: str, ending: str) -> list[str]:
    """If a file has both, the last one counts.

    >>> _twin_names("Jet_pt_nom", "_jesUp")
    ['Jet_pt_jesUp', 'Jet_pt_nom_jesUp']
    """
    return [NOMINAL_ENDING.sub("", column) + ending, column + ending]


def _has(reader: Reader, name: str) -> bool:
    return all(map(reader.kind, look_up(reader, [name]).stored))


def _refuse_twins_as_features(compiled: CompiledRecipe, columns: dict[str, str]) -> None:
    """A glob that takes x_up beside x would show the model x == x_up under the variation alone."""
    read = {quote(name): name for name in compiled.feature_columns} if columns else {}
    for nominal, varied in columns.items():
        if quote(nominal) in read and varied in read and read[varied] not in columns:
            raise InputError(
                f"the features read both {nominal!r} and its variation {read[varied]!r}. "
                f"Leave {read[varied]!r} out of `features`, or narrow the glob that takes it."
            )
