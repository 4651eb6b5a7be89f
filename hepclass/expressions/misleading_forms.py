"""Refusing expressions that are valid, but would not mean what their author intended."""

from itertools import pairwise

from hepclass.expressions.functions import find_function
from hepclass.expressions.nodes import ExpressionError, Kind, Node, make_node
from hepclass.expressions.operators import COMPARISONS


def check(node: Node, from_files: tuple[str, ...] = ()) -> None:
    """Refuse a misleading form anywhere in the tree, giving the correct spelling.

    `from_files` names the functions that are not built in.
    """
    _check_grouping(node)
    if node.kind is Kind.CHAIN and node.operators[0] in {"&", "|"}:
        _check_bit_operator(node)
    elif _is_comparison(node):
        _check_comparison(node)
    elif node.kind is Kind.INDEX:
        _check_index(*node.children)
    elif node.kind is Kind.CALL and node.text not in from_files:
        _check_call(node, from_files)
    for child in node.children:
        check(child, from_files)


def _is_comparison(node: Node) -> bool:
    return node.kind is Kind.CHAIN and node.operators[0] in COMPARISONS


def _is_cut(node: Node) -> bool:
    return _is_comparison(node) or node.operators[:1] in {("&&",), ("||",)}


def _is_shift(node: Node) -> bool:
    return node.operators[:1] in {("<<",), (">>",)}


def _bracketed(node: Node) -> Node:
    """The node, with brackets that show how C would read it."""
    operands = [make_node(Kind.GROUP, part) if part.operators else part for part in node.children]
    if len(operands) > 2:
        head = make_node(Kind.CHAIN, *operands[:-1], operators=node.operators[:-1])
        operands = [make_node(Kind.GROUP, head), operands[-1]]
    return make_node(node.kind, *operands, text=node.text, operators=node.operators[-1:])


def _check_grouping(node: Node) -> None:
    """Refuse the operators that ROOT groups differently from C and Python."""
    operands = node.children
    if node.operators == ("^",) and "^" in _unsigned(operands[1]).operators:
        raise ExpressionError("powers in a row need brackets: (a^b)^c or a^(b^c)")
    if (
        "%" in node.operators[:-1]
        or (node.text == "!" and node.kind is Kind.UNARY and "^" in operands[0].operators)
        or (_is_shift(node) and (len(operands) > 2 or any(part.operators for part in operands)))
        or (_is_comparison(node) and any(map(_is_shift, operands)))
    ):
        raise ExpressionError(f"ROOT and C group {node} differently. Write {_bracketed(node)}")


def _unsigned(node: Node) -> Node:
    return _unsigned(node.children[0]) if node.kind is Kind.UNARY else node


def _check_bit_operator(node: Node) -> None:
    if not any(map(_is_comparison, node.children)):
        return
    symbol = node.operators[0]
    logical = make_node(Kind.CHAIN, *node.children, operators=(symbol * 2,) * len(node.operators))
    advice = f"Join cuts with {symbol * 2}: {logical}"
    flags, test = node.children[:2]
    if _is_comparison(test) and test.children[0].literal_number() is not None:
        mask, expected = test.children[:2]
        advice = (
            f"Test bits with brackets: ({flags} {symbol} {mask}) {test.operators[0]} {expected}"
        )
    raise ExpressionError(f"{symbol} works on bits, and is next to a comparison. {advice}")


def _check_comparison(node: Node) -> None:
    if len(node.operators) > 1:
        pairs = zip(pairwise(node.children), node.operators, strict=True)
        spelling = " && ".join(f"{left} {operator} {right}" for (left, right), operator in pairs)
        raise ExpressionError(f"comparisons cannot be chained. Write {spelling}")
    left, right = node.children
    if left.kind is Kind.UNARY and left.text == "!":
        raise ExpressionError(
            f"! applies to {left.children[0]} alone, not to the comparison. "
            f"Write !({left.children[0]} {node.operators[0]} {right})"
        )
    if all(isinstance(side.ungrouped().constant, str) for side in node.children):
        raise ExpressionError(
            "it compares two fixed texts. Column names take back-quotes or no quotes"
        )


def _check_index(collection: Node, key: Node | None = None) -> None:
    if collection.kind is Kind.INDEX and len(collection.children) == 1:
        raise ExpressionError("[] cannot be followed by another index. Give both, as in x[0][1]")
    if key is None:
        return
    position = key.literal_number()
    if position is not None and position < 0:
        raise ExpressionError(
            "a negative index does not count from the end. "
            f"Write {collection}[Length$({collection}) - {-position}]"
        )
    if position is not None and position % 1:
        raise ExpressionError(f"the index {key} is not a whole number")
    bits = key.ungrouped()
    if "&" in bits.operators and any(part.literal_number() for part in bits.children):
        raise ExpressionError(
            f"{bits} is a number, so it would be taken as a position. "
            f"Write {collection}[({bits}) != 0]"
        )


def _check_call(node: Node, from_files: tuple[str, ...]) -> None:
    function, arguments = find_function(node.text, from_files), node.children
    if len(arguments) not in function.arguments:
        count = function.arguments
        usage = function.usage or f"It takes {count[0]}{f' to {count[-1]}' * (len(count) > 1)}."
        raise ExpressionError(f"{node.text} cannot take {len(arguments)} argument(s). {usage}")
    if node.text == "Length$" and _is_cut(arguments[0].ungrouped()):
        raise ExpressionError(
            f"Length$ counts all objects, whether they pass or not. Write Sum$({arguments[0]})"
        )
    if node.text in {"delta_r", "min_delta_r"}:
        first, second, third, fourth = arguments
        if _is_named(second, "eta", "phi") and _is_named(third, "phi", "eta"):
            raise ExpressionError(
                f"{node.text} takes η and φ of one object, then of the other. "
                f"Write {node.text}({first}, {third}, {second}, {fourth})"
            )


def _is_named(node: Node, word: str, other: str) -> bool:
    while node.kind is Kind.INDEX:
        node = node.children[0]
    return node.kind is Kind.NAME and word in node.text.lower() and other not in node.text.lower()
