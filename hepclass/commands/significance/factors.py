"""A systematic's `weight` and `norm` are relative. Finding those that were written otherwise."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from hepclass.analysis.collected import PerRow
from hepclass.analysis.context import Analysis
from hepclass.analysis.requests import Request
from hepclass.analysis.systematics import NuisanceParameter
from hepclass.analysis.variation_finder import NOMINAL_ENDING
from hepclass.arrays import Floats
from hepclass.config.systematics import Asymmetric, Systematic
from hepclass.errors import InputError
from hepclass.expressions.expression import parse
from hepclass.expressions.nodes import Kind, Node
from hepclass.stats.shifts import pairs_of

# So many of a sample's events are enough to tell, and cost next to nothing.
CHECKED_ROWS = 2000
_FEWEST_ROWS = 20
# A typical factor beyond these, or their inverses, is unlikely, or cannot be one σ.
_UNLIKELY, _IMPOSSIBLE = 3, 20
# A factor follows the nominal weight if dividing by that leaves this share of its spread.
_FOLLOWS = 0.5
# A `norm` in this range reads like a factor.
_LIKE_A_FACTOR = (0.8, 1.25)
_SIDE = re.compile(r"_*(up|down|dn)\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class FactorCheck:
    """Raises for a factor that can only be a whole event weight, and notes one that may be."""

    analysis: Analysis
    doubts: dict[str, str] = field(default_factory=dict)
    """What was first found about each parameter."""

    def warnings(self, parameters: Iterable[NuisanceParameter]) -> list[str]:
        """One for each systematic."""
        found = {p.declared: self.doubts[p.name] for p in parameters if p.name in self.doubts}
        return [f"The systematic {name} may be wrong: {text}" for name, text in found.items()]

    def of_rows(self, request: Request, sample: str, nominal: PerRow, varied: PerRow) -> None:
        """For one sample's rows, which need not be the same under the variation."""
        variation = request.parameter.variations[request.label][sample]
        if not variation.weight:
            return
        if variation.files:  # Their events are others, and `weight` may rightly be of any size.
            sums = (np.abs(each.weight).sum(keepdims=True) for each in (nominal, varied))
            self.of_weights(request, sample, *sums)
        else:
            before, after = pairs_of(nominal.identity, varied.identity)
            self.of_weights(request, sample, nominal.weight[before], varied.weight[after])

    def of_weights(self, request: Request, sample: str, nominal: Floats, varied: Floats) -> None:
        """For the same rows, of which the first are looked at."""
        parameter = request.parameter
        variation = parameter.variations[request.label][sample]
        nominal, varied = nominal[:CHECKED_ROWS], varied[:CHECKED_ROWS]
        if not (variation.weight and (both := (nominal != 0) & (varied != 0)).any()):
            return
        nominal, factor = nominal[both], varied[both] / nominal[both]
        size = 1.0 if parameter.settings.shape_only else float(np.median(np.abs(factor)))
        if flipped := _cancelled_signs(nominal, factor):
            symptom = "is negative just where the nominal weight is"
            certain = flipped >= _FEWEST_ROWS
        elif not 1 / _UNLIKELY <= size <= _UNLIKELY:
            symptom = f"multiplies the weights by about {size:.3g}"
            certain = not 1 / _IMPOSSIBLE <= size <= _IMPOSSIBLE
            certain &= len(nominal) >= _FEWEST_ROWS or bool(variation.files)
        elif _follows(nominal, factor):
            symptom, certain = "rises and falls with the nominal weight", False
        elif not variation.files and (twin := self._undivided(sample, variation.weight)):
            symptom, certain = f"is not divided by the nominal weight's {twin}", False
        else:
            return
        expression = parse(variation.weight, define=self.analysis.split.recipes[sample].define)
        if not expression.columns:  # A number is what it says.
            return
        found = f"in {sample!r}, the factor {variation.weight!r} {symptom}"
        cure = (
            "A systematic's weight multiplies the nominal one: leave out what that holds already, "
            'or divide by it, as in "weight_up / weight".'
        )
        # Taking a correction out again can flip signs, or leave little.
        certain &= size > _IMPOSSIBLE or not _divides(expression.tree)
        if certain and _is_product_of_columns(expression.tree):
            raise InputError(f"{found}, so it is a whole event weight. {cure}", at=request.key)
        self.doubts.setdefault(parameter.name, f"{found}. {cure}")

    def _undivided(self, sample: str, factor: str) -> str | None:
        """The correction or column of the nominal weight of which a factor is a varied copy."""
        if "/" in factor or not ("(" in factor or _SIDE.search(factor)):
            return None  # Most factors need no parsing.
        define = self.analysis.split.recipes[sample].define
        own = parse(factor, define=define)
        if _divides(own.tree) or not _is_product_of_columns(own.tree):
            return None
        stems = {_SIDE.sub("", name) for name in own.columns if _SIDE.search(name)}
        for text in self.analysis.config.data.weight_factors(sample):
            nominal = parse(text, define=define)
            twins = [name for name in nominal.columns if NOMINAL_ENDING.sub("", name) in stems]
            if shared := [*twins, *(_corrections(own.tree) & _corrections(nominal.tree))]:
                return min(shared)
        return None


def _cancelled_signs(nominal: Floats, factor: Floats) -> int:
    """How many negative weights become positive, if nearly all do and few others change sign."""
    negative, flips = nominal < 0, factor < 0
    cancelled = np.count_nonzero(negative & flips)
    if cancelled < max(3, 0.9 * np.count_nonzero(negative)):
        return 0
    return int(cancelled) if np.count_nonzero(flips) - cancelled <= 0.1 * cancelled else 0


def _follows(nominal: Floats, factor: Floats) -> bool:
    if len(factor) < _FEWEST_ROWS:
        return False
    own, of_weight = np.log(np.abs(factor)), np.log(np.abs(nominal))
    # The constant keeps rounding errors from counting as a spread.
    return bool((own - of_weight).std() + 1e-4 < _FOLLOWS * own.std())


def _corrections(node: Node) -> set[str]:
    return {node.text} if node.function else set[str]().union(*map(_corrections, node.children))


def _divides(node: Node) -> bool:
    return "/" in node.operators or any(map(_divides, node.children))


def _is_product_of_columns(node: Node) -> bool:
    """As a whole weight is, unlike `is_ttbb ? 30 : 1`."""
    is_product = node.operators and set(node.operators) <= {"*", "/"}
    if is_product or node.kind is Kind.GROUP or (node.kind is Kind.CALL and node.text == "Prod$"):
        return any(map(_is_product_of_columns, node.children))
    return node.kind in (Kind.NAME, Kind.INDEX) or node.function is not None


def norm_warnings(systematics: Mapping[str, Systematic]) -> Iterator[str]:
    """Combine writes 2% as 1.02 or 0.98."""
    low, high = _LIKE_A_FACTOR
    for name, systematic in systematics.items():
        norm = systematic.norm
        for each in norm.values() if isinstance(norm, dict) else [norm]:
            if isinstance(each, float) and each > low:
                written, change = f"`norm: {each:g}` is ±{each:.0%}", f"{{up: {each - 1:.6g}, "
                change += f"down: {1 / each - 1:.3g}}}"
                kept = f" If you mean it, write {{up: {each:g}, down: {-each:g}}}."
            elif isinstance(each, Asymmetric) and all(low < x < high for _, x in each):
                written, kept = f"its `norm` is {each.up:+.0%} and {each.down:+.0%}", ""
                change = f"{{up: {each.up - 1:.6g}, down: {each.down - 1:.6g}}}"
            else:
                continue
            yield (
                f"The systematic {name} may be wrong: {written}. For a factor, as in Combine's "
                f"lnN, write {change}.{kept}"
            )
            break
