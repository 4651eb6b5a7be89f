"""The syntax tree of an expression, and the limits on its size."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from hepclass.errors import InputError
from hepclass.expressions.file_functions import FileFunction

MAX_LENGTH = 50_000
MAX_DEPTH = 100

NAME = re.compile(r"[^\W\d]\w*(?:\.\w+)*")
BOOLEANS = {
    **dict.fromkeys(["true", "True", "kTRUE"], True),
    **dict.fromkeys(["false", "False", "kFALSE"], False),
}
RESERVED = frozenset({"and", "or", "not", "pi", *BOOLEANS})


class ExpressionError(InputError):
    """An error in an expression. `expression.py` adds the expression's text to the message."""


class Kind(Enum):
    CONSTANT = auto()
    NAME = auto()
    GROUP = auto()
    UNARY = auto()
    CHAIN = auto()
    CHOICE = auto()
    INDEX = auto()
    CALL = auto()
    METHOD = auto()


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One step of an expression.

    Operators of equal precedence form one flat CHAIN, so that a list of a thousand run ranges
    joined by `||` is not a thousand levels deep.
    """

    kind: Kind
    text: str = ""  # The column, alias, function, method or unary operator, or a constant.
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()
    constant: bool | int | float | str | None = None
    depth: int = 1
    function: FileFunction | None = None  # Of a call that is not built in.

    def __str__(self) -> str:
        if self.kind is Kind.NAME or (self.kind is Kind.GROUP and self.text):
            return quote(self.text)
        parts = [str(child) for child in self.children]
        match self.kind:
            case Kind.GROUP:
                return f"({parts[0]})"
            case Kind.UNARY:
                return f"not {parts[0]}" if self.text == "not" else self.text + parts[0]
            case Kind.CHAIN:
                rest = zip(self.operators, parts[1:], strict=True)
                return parts[0] + "".join(f" {operator} {part}" for operator, part in rest)
            case Kind.CHOICE:
                return "{} ? {} : {}".format(*parts)
            case Kind.INDEX:
                return f"{parts[0]}[{''.join(parts[1:])}]"
            case Kind.CALL:
                return f"{self.text}({', '.join(parts)})"
            case Kind.METHOD:
                return f"{parts[0]}.{self.text}()"
        return self.text

    def ungrouped(self) -> "Node":
        return self.children[0].ungrouped() if self.kind is Kind.GROUP else self

    def defaulted_column(self) -> str | None:
        """The column, if this is `Alt$(column, default)`."""
        if self.kind is not Kind.CALL or self.text != "Alt$":
            return None
        first = self.children[0].ungrouped()
        return first.text if first.kind is Kind.NAME else None

    def literal_number(self) -> float | None:
        """The value of a numeric literal, with its sign. None for any other node."""
        node = self.ungrouped()
        if node.kind is Kind.UNARY and node.text in "+-":
            number = node.children[0].literal_number()
            return -number if number is not None and node.text == "-" else number
        return None if node.constant is None or isinstance(node.constant, str) else node.constant


def make_node(kind: Kind, *children: Node, text: str = "", operators: tuple[str, ...] = ()) -> Node:
    """A node with children. It is an error if the tree gets too deep."""
    depth = 1 + max((child.depth for child in children), default=0)
    check_depth(depth)
    return Node(kind, text, children, operators, depth=depth)


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ExpressionError(f"it is nested more than {MAX_DEPTH} levels deep, which is the limit")


def quote(column: str) -> str:
    """The expression that reads one column, whatever its name.

    >>> quote("el.pt"), quote("mass (GeV)"), quote("pi")
    ('el.pt', '`mass (GeV)`', '`pi`')
    """
    is_plain = column not in RESERVED and NAME.fullmatch(column)
    return column if is_plain else "`{}`".format(column.replace("`", "``"))
