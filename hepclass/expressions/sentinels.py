"""Sentinels: numbers such as −999 that stand for a missing value, and where each applies."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from hepclass.expressions.nodes import Kind, Node

# `data.missing`: one list for everything, or lists by name or glob.
Declared = Sequence[float] | Mapping[str, Sequence[float]]
EVERYWHERE = "*"
VARIABLE_PREFIXES = ("feature:", "spectator:")


def by_key(declared: Declared) -> dict[str, list[float]]:
    """The declaration as lists by key. A plain list gets the key "*"."""
    lists = declared if isinstance(declared, Mapping) else {EVERYWHERE: declared}
    return {key: list(values) for key, values in lists.items() if values}


def key_matches(key: str, name: str) -> bool:
    return name == key or fnmatchcase(name, key)


@dataclass(frozen=True)
class Sentinels:
    """The sentinels of one expression."""

    everywhere: tuple[float, ...] = ()
    """Sentinels of every column, and of the result."""
    named: tuple[tuple[str, float], ...] = ()
    """(name, sentinel) for single columns and aliases."""
    in_result: tuple[float, ...] = ()
    """Sentinels of the result only."""

    @classmethod
    def of(cls, declared: Declared, names: Iterable[str], variable: str | None = None) -> Self:
        """For an expression that reads `names`, and is the `variable` "feature:NAME" if any."""
        lists, names = by_key(declared), sorted(names)
        everywhere = lists.pop(EVERYWHERE, [])
        own_name = variable and variable.partition(":")[2]
        named, in_result = [], []
        for key, values in lists.items():
            if key.startswith(VARIABLE_PREFIXES):
                in_result += values if variable and key_matches(key, variable) else []
            elif key == own_name and key not in names:
                in_result += values
            else:
                named += [(name, x) for name in names if key_matches(key, name) for x in values]
        return cls(tuple(everywhere), tuple(named), tuple(in_result))

    def of_name(self, name: str) -> list[float]:
        return [value for owner, value in self.named if owner == name]

    def stands_for_missing(self, value: float, operand: Node) -> bool:
        """Whether `operand == value` tests whether the operand is missing."""
        return value in self.everywhere or value in self.copied_by(operand)

    def copied_by(self, node: Node) -> list[float]:
        """The named sentinels of the column or alias that `node` is, or is an item of."""
        return [value for name in copied_names(node) for value in self.of_name(name)]

    def after_rounding(self, tree: Node) -> list[float]:
        """The sentinels that a feature is compared with again, after rounding to float32.

        Rounding can give infinity, and the audit suggests sentinels as float32 values. Small
        integers are left out: they are exact anyway, and a cosine that rounds to −1 is not −1.
        """
        own = (*self.in_result, *self.copied_by(tree))
        infinite = [value for value in self.everywhere if math.isinf(value)]
        return infinite + [value for value in own if not abs(value) < 2**24 or value % 1]


def copied_names(node: Node) -> Iterator[str]:
    """The aliases and the column whose value a node passes on unchanged, whole or indexed."""
    if node.kind in {Kind.NAME, Kind.GROUP} and node.text:
        yield node.text
    if node.kind in {Kind.GROUP, Kind.INDEX}:
        yield from copied_names(node.children[0])
