"""Which category an event is in. Blinding rests on this one rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from hepclass.analysis.models.class_scores import key_of, used_class_scores
from hepclass.arrays import Bools, Columns, Floats, Ints
from hepclass.config.schema import Config
from hepclass.config.significance import Category
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, defaulted_columns, parse, passes_all
from hepclass.expressions.file_functions import Definitions, functions_in
from hepclass.expressions.missing import check_sentinels
from hepclass.recipe import Recipe, columns_read

SCORE = "score"
# The signal region of an analysis that declares none: every event outside the control regions.
REST = "signal_region"
_PROBE_SCORES = [-1e300, *np.linspace(0, 1, 11), 1e300]
_CLASS_PROBES = 64


@dataclass(frozen=True, eq=False)
class Assigned:
    index: Ints
    """Each event's place in `Categories.names`, or −1 for none."""
    overlapping: Bools
    """Whether it also passes the selection of another category."""


class Categories:
    """The categories of a config, compiled for one sample's recipe.

    An event is in one category at most: the first signal region that it passes, or else the first
    control region, or else the first validation region. So nothing counts twice, and no control
    region shows a signal region's event.
    """

    def __init__(
        self, settings: Mapping[str, Category], recipe: Recipe, class_scores: Sequence[str] = ()
    ) -> None:
        self.settings, self.class_scores = dict(settings), tuple(class_scores)
        self._from_model = frozenset([SCORE, *class_scores])
        self._has_rest = all(category.control for category in settings.values())
        _refuse_ambiguous_names(settings, recipe)
        define = _aliases(recipe)
        self._cuts = [
            [parse(text, define=define, missing=recipe.missing) for text in category.selection]
            for category in settings.values()
        ]
        if self._has_rest:
            self.settings[f"{REST}_rest" if REST in settings else REST] = Category(selection=["1"])
        self.names = tuple(self.settings)
        self.control: Bools = np.array([each.control for each in self.settings.values()])
        every_cut = [cut for cuts in self._cuts for cut in cuts]
        self.columns = columns_read(every_cut) - self._from_model  # The raw ones
        self.defaulted = defaulted_columns(every_cut)  # Those that a file may lack
        self.follow_score = any(map(self.uses_score, range(len(self._cuts))))

    @classmethod
    def of(cls, config: Config, recipe: Recipe) -> "Categories":
        return cls(config.significance.categories, recipe, used_class_scores(config, recipe))

    def uses_score(self, index: int) -> bool:
        return index < len(self._cuts) and bool(self._from_model & columns_read(self._cuts[index]))

    def by_model(
        self,
        columns: Columns,
        scores: Mapping[str, Floats],
        by_key: Mapping[str, Floats],
        *,
        allowed: Bools | None,
    ) -> dict[str, Assigned]:
        """Given the rows `allowed` in control regions, those must be control for all models too.

        One model's control region would otherwise show another model's signal region.
        `by_key` holds the models' class scores.
        """
        if not self.follow_score:
            return dict.fromkeys(scores, self.assign(columns, next(iter(scores.values()))))
        assigned = {
            model: self.assign(
                {**columns, **{name: by_key[key_of(model, name)] for name in self.class_scores}},
                score,
            )
            for model, score in scores.items()
        }
        if allowed is None:
            return assigned
        control = {model: self.in_control(each.index) for model, each in assigned.items()}
        for_all = np.logical_and.reduce([allowed, *control.values()])
        return {
            model: replace(each, index=np.where(control[model] & ~for_all, -1, each.index))
            for model, each in assigned.items()
        }

    def assign(self, columns: Columns, score: Floats) -> Assigned:
        """The categories of selected events, given their columns and one model's scores."""
        n, columns = len(score), {**columns, SCORE: score}
        index, (taken, overlapping) = np.full(n, -1, dtype=np.int16), np.zeros((2, n), dtype=bool)
        ranks = [each.control + each.validation for each in self.settings.values()]
        for place in sorted(range(len(self._cuts)), key=ranks.__getitem__):
            passes = _passes(self._cuts[place], columns, n)
            overlapping |= passes & taken
            index += (passes & ~taken) * np.int16(place + 1)
            taken |= passes
        if self._has_rest:
            index[~taken] = len(self._cuts)
        return Assigned(index, overlapping)

    def in_control(self, index: Ints) -> Bools:
        """Whether events with these category indices may be seen while blind."""
        return np.asarray(np.append(self.control, False)[index])

    def control_at_any_score(self, columns: Columns, n: int) -> Bools:
        """Whether events are in a control category whatever a model makes of them."""
        return self.inside_at_any_score(np.flatnonzero(self.control), columns, n)

    def inside_at_any_score(self, places: Ints, columns: Columns, n: int) -> Bools:
        """The same for any of the categories at these places."""
        inside = np.ones(n, dtype=bool)
        for score, by_class in self._probes():
            own = {
                name: np.full(n, value)
                for name, value in zip(self.class_scores, by_class, strict=False)
            }
            inside &= np.isin(self.assign({**columns, **own}, np.full(n, score)).index, places)
        return inside

    def _probes(self) -> Iterator[tuple[float, Floats]]:
        """Scores and class scores from all over their ranges. One more class takes the rest."""
        size, random = len(self.class_scores) + 1, np.random.default_rng(0)
        yield from product(_PROBE_SCORES if self.follow_score else [0.0], np.eye(size))
        for _ in range(_CLASS_PROBES if self.class_scores and self.follow_score else 0):
            yield random.random(), random.dirichlet(np.ones(size))


def _refuse_ambiguous_names(settings: Mapping[str, Category], recipe: Recipe) -> None:
    """With a spectator `m: m / 1000`, the wrong reading of `m > 140` would unblind every event."""
    taken = (recipe.compile().variable_columns | recipe.define.keys()) - {SCORE}
    functions = functions_in(recipe.define)
    variables = [*recipe.features.items(), *recipe.spectators.items()]
    for category, own in settings.items():
        used = columns_read(parse(text, define=functions) for text in own.selection) & taken
        for name, text in variables:
            if name in used and text.strip() not in (name, f"`{name}`"):
                raise InputError(
                    f"{name!r} could mean the column or alias, or the variable {text!r} of that "
                    "name. Give the feature or spectator another name.",
                    at=("significance", "categories", category, "selection"),
                )


def _aliases(recipe: Recipe) -> Definitions:
    """`define`, and the features and spectators whose names do not stand for a raw column."""
    raw = recipe.compile().variable_columns
    named = {**recipe.features, **recipe.spectators}
    aliases = {name: text for name, text in named.items() if name not in raw} | recipe.define
    return {name: text for name, text in aliases.items() if name != SCORE}


def _passes(cuts: list[Expression], columns: Columns, n: int) -> Bools:
    check_sentinels(cuts, columns, n)  # It refuses a sentinel that would move events by accident.
    return passes_all(cuts, columns, n)
