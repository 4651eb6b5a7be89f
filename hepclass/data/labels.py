"""Text in the files that a cut misses only by its spelling, such as `Signal` for `signal`."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from hepclass.arrays import Columns
from hepclass.config.data import DataSettings
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, parse
from hepclass.expressions.nodes import Kind, Node

# A column, and a text that it is compared with.
Label = tuple[str, str]


def plain_label(text: str) -> str:
    """What is left without case, spaces, invisible characters and a final full stop.

    >>> plain_label(" Z + Jets."), plain_label("ｓｉｇ\\0")
    ('z+jets', 'sig')
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in text if c.isprintable() and not c.isspace()).rstrip(".")


def labels_in(expressions: Iterable[Expression]) -> frozenset[Label]:
    seen: set[Node] = set()  # Aliases are shared nodes.

    def visit(node: Node) -> Iterator[Label]:
        seen.add(node)
        if node.operators in {("==",), ("!=",)}:
            sides = [child.ungrouped() for child in node.children]
            for name, text in (sides, sides[::-1]):
                if name.kind is Kind.NAME and isinstance(text.constant, str):
                    yield name.text, text.constant
        for child in node.children:
            if child not in seen:
                yield from visit(child)

    return frozenset(label for each in expressions for label in visit(each.tree))


def named_labels(data: DataSettings) -> frozenset[Label]:
    """Those that any sample's cuts or weights spell out, and that the user therefore knows of."""
    return labels_in(
        parse(text, define=data.define | own.define)
        for name, own in data.samples.items()
        for text in (
            *(*data.selection, *own.selection, *data.train_selection, *own.train_selection),
            *data.weight_factors(name),
        )
    )


def refuse_near_misses(
    used: Collection[Label], named: Collection[Label], columns: Columns, start: int
) -> None:
    for name in sorted({name for name, _ in used}):
        values = columns.get(name)
        if not isinstance(values, np.ndarray) or values.dtype != object:
            continue
        meant = {plain_label(text): text for column, text in sorted(used) if column == name}
        for value in dict.fromkeys(values.tolist()):
            near = meant.get(plain_label(value)) if isinstance(value, str) else None
            if near is not None and (name, value) not in named:
                raise InputError(
                    f"{name!r} is {value!r} at entry {start + int((values == value).argmax())}, "
                    f"which is spelt almost like {near!r} but does not match it. Correct the "
                    f"file, or say in a selection where {value!r} belongs, with == or !=."
                )
