"""Checking that `data.missing` does not change a cut or weight, and writing it as YAML."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hepclass.arrays import Bools, Columns
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, passes_all
from hepclass.expressions.functions import TESTS_FOR_MISSING
from hepclass.expressions.nodes import Kind, Node
from hepclass.expressions.sentinels import Declared, by_key
from hepclass.expressions.values import from_column, without_sentinels

_NEGATIVE_NINES = re.compile(r"-9{2,}(\.9*)?")


def is_typical_sentinel(sentinel: float) -> bool:
    """Whether the value is like −999 or 1e30, which is no likely charge, count or particle id.

    >>> [is_typical_sentinel(value) for value in (-999, -99.9, 9999, 1e30, -1, -211, 99)]
    [True, True, True, True, False, False, False]
    """
    text = f"{-abs(sentinel) if sentinel >= 999 else sentinel:.7g}"
    return abs(sentinel) >= 1e7 or bool(_NEGATIVE_NINES.fullmatch(text))


def check_sentinels(
    cuts: Sequence[Expression], columns: Columns, n: int, weights: Sequence[Expression] = ()
) -> frozenset[str]:
    """The columns in which a sentinel that is declared for all columns changes a cut or weight.

    That is an error unless it is a typical sentinel, such as −999: a −1 that was meant for a b-tag
    is also a valid charge. Columns that the expressions test for missing values are not checked.
    """
    expressions = [*cuts, *weights]
    suspects = {
        (name, value)
        for each in expressions
        for value in each.missing.everywhere
        for name in each.columns
    }
    tested = {
        name for each in expressions if suspects for name in columns_tested_for_missing(each.tree)
    }
    present = sorted(
        (name, value)
        for name, value in suspects
        if name not in tested and _contains(name, columns, value)
    )
    if not present:
        return frozenset()

    def outcome(ignored: Sequence[tuple[str, float]]) -> tuple[Bools, np.ndarray]:
        passed = passes_all((_ignoring(cut, ignored) for cut in cuts), columns, n)
        weight = np.ones(n)
        with np.errstate(all="ignore"):
            for factor in weights:
                weight *= _ignoring(factor, ignored).values(columns, n)
        return passed, weight[passed]

    declared = outcome(())

    def matters(ignored: Sequence[tuple[str, float]]) -> bool:
        pairs = zip(declared, outcome(ignored), strict=True)
        return not all(np.array_equal(one, other, equal_nan=True) for one, other in pairs)

    doubtful = [each for each in present if not is_typical_sentinel(each[1])]
    if doubtful and matters(doubtful):
        name, value = next((each for each in doubtful if matters([each])), doubtful[0])
        raise InputError(
            f"{_number(value)} is declared missing in every column, so also in {name!r}, and "
            "that changes which events are selected or their weights. Under `missing`, "
            f"name the columns that you mean, as {{COLUMN: [{_number(value)}]}}.",
            at=("data", "missing"),
        )
    if not matters(present):
        return frozenset()
    return frozenset(name for name, _ in [each for each in present if matters([each])] or present)


def _contains(name: str, columns: Columns, sentinel: float) -> bool:
    column = columns[name]
    members = [column[member] for member in getattr(column, "fields", ())] or [column]
    values = [from_column(name, member) for member in members]
    return any(without_sentinels(value, [sentinel]) is not value for value in values)


def _ignoring(expression: Expression, ignored: Sequence[tuple[str, float]]) -> Expression:
    """The expression, with each (column, sentinel) in `ignored` as an ordinary value."""
    old = expression.missing
    touched = {value for name, value in ignored if name in expression.columns}
    kept = [
        (name, value)
        for value in old.everywhere
        for name in expression.columns
        if value in touched and (name, value) not in ignored
    ]
    everywhere = tuple(value for value in old.everywhere if value not in touched)
    sentinels = replace(old, everywhere=everywhere, named=(*old.named, *kept))
    return replace(expression, missing=sentinels)


def columns_tested_for_missing(tree: Node) -> frozenset[str]:
    @cache  # Aliases are shared nodes.
    def visit(node: Node, tested: bool) -> frozenset[str]:
        if node.kind is Kind.NAME:
            return frozenset([node.text] if tested else [])
        is_test = node.kind is Kind.CALL and node.text in TESTS_FOR_MISSING
        below = (visit(each, tested or (is_test and not i)) for i, each in enumerate(node.children))
        return frozenset().union(*below)

    return visit(tree, False)


def for_weights(declared: Declared) -> dict[str, list[float]]:
    """The sentinels for weights: −1, 0 and 1 count only if declared for a named column."""
    lists = by_key(declared)
    return lists | {"*": [value for value in lists.get("*", ()) if abs(value) > 1]}


def declaration(declared: Declared, more: Mapping[str, Iterable[float]]) -> str:
    """The line for a config that keeps what is `declared` and adds `more`.

    >>> declaration([-999], {"btag": [-1], "feature:m(ll)": [np.inf, 1e30]})
    'missing: {"*": [-999], btag: [-1], "feature:m(ll)": [.inf, 1e+30]}'
    """
    lists = by_key(declared)
    for key, values in more.items():
        lists[key] = list(dict.fromkeys([*lists.get(key, ()), *values]))
    return f"missing: {{{', '.join(entries(lists))}}}"


def entries(lists: Mapping[str, Iterable[float]]) -> Iterator[str]:
    """Each key with its sentinels, in YAML."""
    for key, values in lists.items():
        plain = key.isascii() and key.isidentifier()
        text = key if plain else json.dumps(key, ensure_ascii=not key.isprintable())
        yield f"{text}: [{', '.join(map(_number, values))}]"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0").replace("inf", ".inf").replace("nan", ".nan")
