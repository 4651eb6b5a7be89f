"""Labels that would put a row in the wrong sample or in none: `Signal` for `signal`, or a gap."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hepclass.arrays import Columns
from hepclass.config.data import DataSettings
from hepclass.data.definitions import DefinitionFiles, mask_cuts
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, parse, passes_all, quote
from hepclass.expressions.missing import columns_tested_for_missing
from hepclass.expressions.nodes import Kind, Node
from hepclass.recipe import columns_read

_COMMENT_OR_QUOTE = re.compile(r"""(\s(#|//|%)|# ).*|['"]""")


class Label(NamedTuple):
    """A text that a column is compared with, as a whole or (by `strstr`) as a part."""

    column: str
    text: str
    is_part: bool

    def matches(self, value: str) -> bool:
        return self.text in value if self.is_part else self.text == value

    def almost_matches(self, value: str) -> bool:
        text = plain_label(self.text)
        # A short part occurs by chance: W is in `low mass`.
        if self.is_part and len(text) > 3:
            return text in plain_label(value)
        return text in (plain_label(value), plain_label(_COMMENT_OR_QUOTE.sub("", value)))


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
        is_part = node.kind is Kind.CALL and node.text == "strstr"
        if is_part or node.operators in {("==",), ("!=",)}:
            sides = [child.ungrouped() for child in node.children]
            for side, text in (sides, sides[::-1]):
                column = side.text if side.kind is Kind.NAME else side.defaulted_column()
                if column and isinstance(text.constant, str):
                    yield Label(column, text.constant, is_part)
        for child in node.children:
            if child not in seen:
                yield from visit(child)

    return frozenset(label for each in expressions for label in visit(each.tree))


@dataclass(frozen=True)
class LabelCheck:
    """What the analysis says about the labels of one sample."""

    named: frozenset[Label]
    """Those that any sample's cuts or weights spell out, and that the user therefore knows of."""
    tested: frozenset[str]
    """The columns that they test for missing values."""
    deciding: frozenset[str]
    """The columns by which this sample's own selection differs from that of another role."""
    common_cuts: int

    @classmethod
    def of(cls, data: DataSettings, sample: str, definitions: DefinitionFiles) -> Self:
        def parsed(name: str, texts: Iterable[str]) -> list[Expression]:
            return [parse(text, define=definitions.of(name)) for text in texts]

        own, everything, by_others = data.samples[sample], [], []
        for name, other in data.samples.items():
            cuts = data.selection + other.selection + data.train_selection + other.train_selection
            everything += parsed(name, [*cuts, *data.weight_factors(name)])
            if other.role != own.role and other.selection != own.selection:
                by_others += parsed(name, other.selection)
        return cls(
            named=labels_in(everything),
            tested=frozenset().union(*(columns_tested_for_missing(e.tree) for e in everything)),
            deciding=columns_read(parsed(sample, own.selection)) & columns_read(by_others),
            common_cuts=len(mask_cuts(data, sample) + data.selection),
        )

    def refuse_near_misses(self, used: Iterable[Expression], columns: Columns, start: int) -> None:
        labels = sorted(labels_in(used))
        for name in dict.fromkeys(label.column for label in labels):
            values = columns.get(name)
            if not isinstance(values, np.ndarray) or values.dtype != object:
                continue
            meant, known = ([x for x in each if x.column == name] for each in (labels, self.named))
            for value in (each for each in dict.fromkeys(values.tolist()) if isinstance(each, str)):
                near = next((each.text for each in meant if each.almost_matches(value)), None)
                if near is not None and not any(each.matches(value) for each in known):
                    raise InputError(
                        f"{name!r} is {value!r} at entry {start + (values == value).argmax()}, "
                        f"which is spelt almost like {near!r} but does not match it. Correct the "
                        f"file, or say in a selection where {value!r} belongs, with == or !=."
                    )

    def refuse_gaps(self, cuts: Sequence[Expression], columns: Columns, start: int) -> None:
        """A label is text or a whole number. Rows that fail the common selection need none."""
        for name in sorted(self.deciding):
            values, column = columns.get(name), quote(name)
            if not isinstance(values, np.ndarray) or values.ndim != 1:
                continue
            if values.dtype == object and Label(name, "", False) not in self.named:
                gaps, tests = values == "", f"`{column} == ''` or `{column} != ''`"
            elif values.dtype.kind == "f" and name not in self.tested:
                gaps, tests = np.isnan(values), f"`is_missing({column})` or `!is_missing({column})`"
                gaps &= gaps.any() and (gaps | (values == np.floor(values))).all()
            else:
                continue
            if gaps.any():
                gaps &= passes_all(cuts[: self.common_cuts], columns, len(values))
            if gaps.any():
                raise InputError(
                    f"{name!r} decides a row's sample, but has no value at entry "
                    f"{start + gaps.argmax()}. Correct the file, or say in a sample's selection "
                    f"where such rows belong, with {tests}."
                )
