"""From the config's features, globs and cuts to each sample's `Recipe`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from hepclass.config.fakes import DataWithFakes
from hepclass.config.schema import Config, Variable
from hepclass.config.slices import unsliced
from hepclass.data.bookkeeping import SIMULATED, bookkeeping, by_name
from hepclass.data.consistency import default_advice
from hepclass.data.definitions import DefinitionFiles, mask_cuts
from hepclass.data.formats.base import NoColumnError, NoTreeError, Reader
from hepclass.data.readers import first_with_columns
from hepclass.data.sources import Source, natural_order
from hepclass.errors import InputError, KeyPath, blaming, nearest
from hepclass.expressions.expression import parse, quote
from hepclass.expressions.file_functions import functions_in
from hepclass.expressions.sentinels import copied_names, key_matches
from hepclass.folds import FoldRule
from hepclass.recipe import Recipe

_GLOB = re.compile(r"(?=.*[*?])[\w.*?\[\]!-]+")


class Recipes(NamedTuple):
    common: Recipe
    by_sample: dict[str, Recipe]
    left_out: dict[str, str]
    """The columns that a glob matched but did not take, and why."""
    missing_keys: dict[str, str]
    """For each feature, a key of `data.missing` that reaches it and changes no cut or weight."""

    def shifted(self, offsets: Mapping[str, float]) -> "Recipes":
        """The same with more offsets."""
        update = {"offsets": {**self.common.offsets, **offsets}}
        by_sample = {name: own.model_copy(update=update) for name, own in self.by_sample.items()}
        return self._replace(common=self.common.model_copy(update=update), by_sample=by_sample)


def make_recipes(
    config: Config, sources: Mapping[str, Sequence[Source]], definitions: DefinitionFiles
) -> Recipes:
    data = config.data
    names = _Names(config, sources, definitions)
    event_id = [names.expression(text) for text in data.event_id]
    reserved = dict(_reserved_columns(config, event_id, definitions))
    functions = functions_in(definitions.of(None))
    spectators = names.expand(config.stored_spectators(), "spectators", {})
    for text in spectators.values():
        columns = parse(text, define=functions).columns
        if len(columns) == 1 and quote(min(columns)) == text:
            reserved.setdefault(min(columns), "it is a spectator")
    common = Recipe(
        features=names.expand(config.features, "features", reserved),
        spectators=spectators,
        define=definitions.of(None),
        missing=data.missing,
        selection=data.selection + (data.inverted if isinstance(data, DataWithFakes) else []),
        event_id=event_id,
        rule=FoldRule.of(config.split),
    )
    by_sample = {}
    for name, own in data.samples.items():
        cuts = mask_cuts(data, name) + data.selection + own.selection
        update = {"define": definitions.of(name), "selection": cuts}
        by_sample[name] = common.model_copy(update=update)
        if not by_sample[name].compile().fold_columns:
            raise InputError("no feature reads a column.", at=("features",))
    left_out = {name: why for name, why in names.left_out.items() if name not in common.features}
    names.check_missing(common)
    names.check_mask_columns()
    return Recipes(common, by_sample, left_out, _missing_keys(config, common, definitions))


class _Names:
    """Tells names, globs and expressions apart. Files are opened only when that needs them."""

    def __init__(
        self, config: Config, sources: Mapping[str, Sequence[Source]], definitions: DefinitionFiles
    ) -> None:
        self._data = config.data
        self._definitions = definitions
        self._sources = sources
        self.left_out: dict[str, str] = {}

    @cached_property
    def _readers(self) -> dict[str, Reader]:
        """The first table of each sample that has columns."""
        return {sample: reader for sample in self._sources if (reader := self._first(sample))}

    def _first(self, sample: str) -> Reader | None:
        """A file that cannot be opened is no fault of the setting that first needs it."""
        at, settings = ("data", "samples", sample), self._data.file_settings(sample)
        with blaming(*at):
            try:
                return first_with_columns(self._sources[sample])
            except NoTreeError as error:
                trees = {
                    "tree": [settings.tree],
                    "friends": [f.tree for f in settings.friends or ()],
                }
                for key in (key for key, names in trees.items() if error.name in names):
                    own = getattr(self._data.samples[sample], key) is not None
                    error.at = (*at, key) if own else ("data", key)
                raise

    @cached_property
    def _columns(self) -> list[str]:
        """In an order that does not depend on the format of the files."""
        names = {name for reader in self._readers.values() for name in reader.names}
        return sorted(names, key=lambda name: (natural_order(name), name))

    def expression(self, text: str) -> str:
        """A column called `lead pt` or `m(ll)` needs no quotes when it stands alone."""
        return quote(text) if quote(text) != text and text in self._columns else text

    def expand(
        self, variables: Iterable[Variable], key: str, reserved: Mapping[str, str]
    ) -> dict[str, str]:
        expanded: dict[str, str] = {}
        for index, variable in enumerate(variables):
            at = (key, index)
            with blaming(*at):
                sliced = self._sliced(variable)
            if sliced or isinstance(variable, dict):
                named = sliced
            elif matches := self._matches(variable, at):
                usable = self._usable(variable, matches, reserved, at)
                named = {name: quote(name) for name in usable}
            else:
                named = {variable: self.expression(variable)}
            for name, text in named.items():
                _columns_in(text, self._definitions, self._data.samples, at)
                if expanded.setdefault(name, text) != text:
                    raise InputError(f"{name!r} is both {expanded[name]!r} and {text!r}.", at=at)
        return expanded

    def _sliced(self, variable: Variable) -> dict[str, str]:
        """Named expressions, or a bare one with a slice, with each slice written out."""
        if isinstance(variable, str):
            return {} if ":" not in variable or variable in self._columns else unsliced(variable)
        each = (unsliced(text, name) or {name: text} for name, text in variable.items())
        return {name: text for named in each for name, text in named.items()}

    def check_missing(self, recipe: Recipe) -> None:
        """A misspelt key would leave its sentinel in place."""
        data = self._data
        for key in data.missing if isinstance(data.missing, dict) else ():
            known = [
                *self._columns,
                *recipe.features,
                *recipe.spectators,
                *data.define,
                *(name for sample in data.samples.values() for name in sample.define),
                *(f"feature:{name}" for name in recipe.features),
                *(f"spectator:{name}" for name in recipe.spectators),
            ]
            by_longer_name = any(reader.column(key) for reader in self._readers.values())
            if not (by_longer_name or any(key_matches(key, name) for name in known)):
                message = f"{key!r} matches no column.{nearest(key, known)}"
                raise InputError(message, at=("data", "missing", key))

    def check_mask_columns(self) -> None:
        """Collision data are usually read last, after all the simulation."""
        data = self._data
        for sample in data.samples:
            for cut in mask_cuts(data, sample):
                mask = parse(cut, define=self._definitions.of(sample))
                try:
                    if reader := self._readers.get(sample):
                        reader.require(mask.columns - mask.defaulted)
                except NoColumnError as error:
                    message = f"sample {sample!r}: {error}{default_advice(data, error.name)}"
                    raise InputError(message, at=("data", "lumi_mask")) from error

    def _matches(self, text: str, at: KeyPath) -> list[str]:
        """The columns that `text` matches, or none if it is not a glob."""
        if not _GLOB.fullmatch(text) or text in self._columns:
            return []
        matches = [name for name in self._columns if fnmatchcase(name, text)]
        try:
            read = _columns_in(text, self._definitions, self._data.samples, at)
            is_product = read.issubset(self._columns)
        except InputError:
            is_product = False
        if matches and is_product:
            raise InputError(
                f"{text!r} is both a glob that matches {matches[0]!r} and a product. For the "
                f"product write {text.replace('*', ' * ')!r}; for the glob, list the columns.",
                at=at,
            )
        if not (matches or is_product):
            hint = nearest(text.strip("*"), self._columns)
            raise InputError(f"{text!r} matches no column.{hint}", at=at)
        return matches

    def _usable(
        self, pattern: str, matches: list[str], reserved: Mapping[str, str], at: KeyPath
    ) -> list[str]:
        reasons = {name: reserved.get(name) or self._flaw(name) for name in matches}
        if at[0] == "features":
            reasons |= self._bookkeeping(pattern, [name for name in matches if not reasons[name]])
        self.left_out |= {name: reason for name, reason in reasons.items() if reason}
        if all(reasons.values()):
            why = f"{matches[0]!r} is left out because {reasons[matches[0]]}"
            raise InputError(f"{pattern!r} matches no usable column: {why}.", at=at)
        return [name for name, reason in reasons.items() if not reason]

    def _bookkeeping(self, pattern: str, names: list[str]) -> dict[str, str]:
        """The bookkeeping columns, found from the first signal and background tables."""
        samples = self._data.samples
        firsts: dict[str, Reader] = {}
        for name, reader in self._readers.items():
            if samples[name].role != "data" and samples[name].train:
                firsts.setdefault(samples[name].role, reader)
        readers = {reader.label: reader for reader in firsts.values()}
        # A pattern such as "Gen*" asks for such columns.
        asked_for = SIMULATED if by_name(pattern.replace("*", "_x")) == SIMULATED else None
        found = bookkeeping(names, list(readers.values()))
        return {name: f"it is {what}" for name, what in found.items() if what != asked_for}

    def _flaw(self, name: str) -> str | None:
        for sample, reader in self._readers.items():
            if (column := reader.column(name)) is None:
                if name not in self._data.samples[sample].define:
                    return f"sample {sample!r} lacks it"
            elif column.kind != "number":
                return f"it {column.fault or 'is not one number per event'}"
        return None


def _reserved_columns(
    config: Config, event_id: list[str], definitions: DefinitionFiles
) -> Iterator[tuple[str, str]]:
    """The columns that no glob may take, and why. It also checks every cut and weight."""
    data = config.data
    simulated = [name for name, sample in data.samples.items() if sample.simulated]
    uses: list[tuple[Sequence[str | None], KeyPath, Iterable[str], str | None]] = [
        (data.selection, ("data", "selection"), data.samples, None),
        (data.train_selection, ("data", "train_selection"), data.samples, None),
        ([config.split.expression], ("split", "expression"), data.samples, "it sets the folds"),
        (event_id, ("data", "event_id"), data.samples, "it is an id"),
        ([data.weight], ("data", "weight"), simulated, "it is part of the weight"),
    ]
    for name, own in data.samples.items():
        at = ("data", "samples", name)
        uses += [
            (own.train_selection, (*at, "train_selection"), [name], None),
            (own.selection, (*at, "selection"), [name], f"it selects the sample {name!r}"),
            ([own.weight], (*at, "weight"), [name], "it is part of the weight"),
            (mask_cuts(data, name), ("data", "lumi_mask"), [name], "it is an id"),
        ]
    for texts, key, samples, reason in uses:
        for index, text in enumerate(filter(None, texts)):
            columns = _columns_in(text, definitions, samples, (*key, index) if texts[1:] else key)
            yield from ((column, reason) for column in columns if reason)


def _missing_keys(config: Config, recipe: Recipe, definitions: DefinitionFiles) -> dict[str, str]:
    data, significance = config.data, config.significance
    systematics = significance.systematics.values()
    texts = [variation.weight for each in systematics for variation in each.sides.values()]
    texts += [text for each in significance.categories.values() for text in each.selection]
    texts += [*data.selection, *data.train_selection, data.weight]
    for own in data.samples.values():
        texts += [*own.selection, *own.train_selection, own.weight]

    def read_by(texts: Iterable[str | None]) -> set[str]:
        read: set[str] = set()
        for text in filter(None, texts):
            with suppress(InputError):  # `significance` reports it, with its key.
                read |= _columns_in(text, definitions, data.samples, ())
        return read

    in_cuts = read_by(texts)
    # A category may cut on a feature or spectator by its name.
    in_cuts |= read_by(map((recipe.features | recipe.spectators).get, in_cuts))
    keys = {}
    for name, text in recipe.features.items():
        column = next(copied_names(parse(text, define=functions_in(recipe.define)).tree), None)
        keys[name] = column if column and not in_cuts & read_by([text]) else f"feature:{name}"
    return keys


def _columns_in(
    text: str, definitions: DefinitionFiles, samples: Iterable[str], at: KeyPath
) -> frozenset[str]:
    """The raw columns that an expression reads in any of these samples."""
    aliases = {tuple(definitions.of(name).items()) for name in samples}
    with blaming(*at):
        return frozenset().union(*(parse(text, define=dict(each)).columns for each in aliases))
