"""Text to syntax tree, with lark."""

import math
import re
from decimal import Decimal
from functools import cache
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from hepclass.expressions.functions import TYPES
from hepclass.expressions.nodes import BOOLEANS, NAME, ExpressionError, Kind, Node, make_node
from hepclass.expressions.vectors import check_method

# A type's words, as in `unsigned long int`.
_WORD = rf"(?:std::)?(?:{'|'.join(TYPES)})\b"
_TYPE = rf"\s*(?:{_WORD}\s*)+"
# `abs(long)` and `(long) - 3` read a column of that name.
_CAST = rf"(?<![\w$])\({_TYPE}\)(?=\s*(?!(?:and|or)\b|!=)[\w(`.@!~])"
_CAST += r"|(?<![\w$])\((?:float|double|int)\)(?=\s*[-+])"

GRAMMAR = rf"""
?start: either | either "?" start ":" start -> choice

?either: both (OR both)*
?both: negation (AND negation)*
?negation: bit_or | NOT negation -> unary
?bit_or: bit_and (BAR bit_and)*
?bit_and: comparison (AMPERSAND comparison)*
?comparison: shift (COMPARE shift)*
?shift: sum (SHIFT sum)*
?sum: product (SIGN product)*
?product: signed (TIMES signed)*
?signed: power | (SIGN | INVERT) signed -> unary
?power: converted (POWER signed)?
?converted: indexed | CAST operand -> cast
?operand: converted | (SIGN | INVERT) operand -> unary
?indexed: atom
    | indexed "[" start? "]" -> index
    | indexed MEMBER -> member
    | indexed MEMBER "(" (start ("," start)*)? ")" -> method
?atom: NUMBER -> number
    | STRING -> string
    | NAME -> name
    | QUOTED -> quoted
    | SIZE -> size
    | NAMED_CAST "(" start ")" -> cast
    | NAME "(" (start ("," start)*)? ")" -> call
    | "(" start ")" -> group

OR.3: /\|\||or\b(?!\.)/
AND.3: /&&|and\b(?!\.)/
NOT.3: /not\b(?!\.)/
SHIFT.3: "<<" | ">>"
POWER.3: "^" | "**"
COMPARE.2: "==" | "!=" | "<=" | ">=" | "<" | ">"
BAR: "|"
AMPERSAND: "&"
SIGN: "+" | "-"
TIMES: "*" | "/" | "%"
INVERT: "!" | "~"
SIZE.2: /(?:@{NAME.pattern}|{NAME.pattern}@)\.size\(\)/
CAST.2: /{_CAST}/
NAMED_CAST.2: /static_cast\s*<{_TYPE}>/
MEMBER.2: /(?:\.|->){NAME.pattern}/
NAME: /(?:[^\W\d]\w*::)*{NAME.pattern}\$?/
QUOTED: /`(?:[^`]|``)*`/
STRING: /"[^"]*"|'[^']*'/
NUMBER: /0[xX][0-9a-fA-F]+|0[bB][01]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?f?/

%ignore /\s+/
"""

_SYNONYMS = {"and": "&&", "or": "||", "**": "^"}
_MODULES = {"np", "numpy", "math", "ak", "TMath"}
_HINTS = {
    "=": "Compare with ==, <= or >=.",
    ":=": "Only a feature or a spectator can be written as name := expression.",
    "`": "A back-quote is not closed.",
    **dict.fromkeys("\"'", "A quotation mark is not closed."),
    **dict.fromkeys("−–", "Type a minus sign as -."),
    **dict.fromkeys("“”‘’", "Type quotation marks as ' or \"."),
}
_NAME_HINT = "A column name with spaces or symbols goes in back-quotes, as in `mass (GeV)`."


def _number(text: str) -> int | float:
    """The value of a literal. An integer below 2^64 stays exact, even if written as `1e10`."""
    if text[:2].lower() in {"0x", "0b"}:
        if (mask := int(text, 0)) >= 2**64:
            raise ExpressionError("a bit mask has more than 64 bits")
        return mask
    digits = text.removesuffix("f")
    rounded = float(digits)
    if "." not in digits and 0 < rounded <= 2**64:
        exact = Decimal(digits)
        if exact < 2**64 and exact == int(exact):
            return int(exact)
    return 0 if re.fullmatch("0+", digits) else rounded


def _member(owner: Node, member: str) -> Node:
    """`jets[0].fE` is `jets.fE[0]`."""
    if owner.kind is Kind.NAME:
        return Node(Kind.NAME, f"{owner.text}.{member}")
    if owner.kind is not Kind.INDEX:
        raise ExpressionError(f"{owner} has no members: only columns and their items have members")
    return make_node(Kind.INDEX, _member(owner.children[0], member), *owner.children[1:])


def _method(owner: Node, name: str, arguments: tuple[Node, ...]) -> Node:
    if name == "at" and len(arguments) == 1:
        return make_node(Kind.INDEX, owner, *arguments)
    check_method(name, len(arguments))
    return make_node(Kind.METHOD, owner, text=name)


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def number(self, token: Token) -> Node:
        return Node(Kind.CONSTANT, str(token), constant=_number(token))

    def string(self, token: Token) -> Node:
        return Node(Kind.CONSTANT, str(token), constant=token[1:-1])

    def name(self, token: Token) -> Node:
        if token in BOOLEANS or token == "pi":
            return Node(Kind.CONSTANT, str(token), constant=BOOLEANS.get(token, math.pi))
        if token.endswith("$"):
            raise ExpressionError(
                f"{token} on its own is not supported. Count objects with Length$(Jet_pt), pick "
                "them with Jet_pt[0], and number events by an id column, not by their position"
            )
        return Node(Kind.NAME, str(token))

    def quoted(self, token: Token) -> Node:
        return Node(Kind.NAME, token[1:-1].replace("``", "`"))

    def size(self, token: Token) -> Node:
        column = Node(Kind.NAME, token.removesuffix(".size()").strip("@"))
        return make_node(Kind.METHOD, column, text="size")

    def call(self, function: Token, *arguments: Node) -> Node:
        owner, _, method = function.rpartition(".")
        if owner and method == "evaluate":  # As correctionlib spells it.
            return make_node(Kind.CALL, *arguments, text=owner)
        if owner and owner not in _MODULES:
            return _method(Node(Kind.NAME, owner), method, arguments)
        return make_node(Kind.CALL, *arguments, text=str(function))

    def member(self, owner: Node, token: Token) -> Node:
        return _member(owner, token.lstrip(".->"))

    def method(self, owner: Node, token: Token, *arguments: Node) -> Node:
        member, _, method = token.lstrip(".->").rpartition(".")
        return _method(_member(owner, member) if member else owner, method, arguments)

    def cast(self, token: Token, operand: Node) -> Node:
        last_word = re.findall(r"\w+", token)[-1]
        return make_node(Kind.CALL, operand, text=TYPES[last_word])

    def group(self, inner: Node) -> Node:
        return make_node(Kind.GROUP, inner)

    def index(self, *parts: Node) -> Node:
        return make_node(Kind.INDEX, *parts)

    def unary(self, operator: Token, operand: Node) -> Node:
        return make_node(Kind.UNARY, operand, text=str(operator))

    def choice(self, *parts: Node) -> Node:
        return make_node(Kind.CHOICE, *parts)

    def chain(self, *parts: Any) -> Node:
        operators = tuple(_SYNONYMS.get(token, str(token)) for token in parts[1::2])
        return make_node(Kind.CHAIN, *parts[::2], operators=operators)

    either = both = bit_or = bit_and = comparison = shift = sum = product = power = chain


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def syntax_tree(text: str) -> Node:
    try:
        return cast(Node, _parser().parse(text))
    except UnexpectedCharacters as error:
        found, position = error.char, error.pos_in_stream
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise ExpressionError("it ends too early: a bracket or an operand is missing") from None
        found, position = str(error.token)[:40], error.token.start_pos
    found = ":=" if text.startswith(":=", position) else found
    hint = _HINTS.get(found, _NAME_HINT if found[-1].isalnum() or len(found) == 1 else "")
    if found == ":" and text[:position].rstrip("0123456789 ").endswith("["):
        hint = "A slice such as x[:4] can only stand in a feature or a spectator."
    raise ExpressionError(f"unexpected {found!r} at character {(position or 0) + 1}. {hint}")
