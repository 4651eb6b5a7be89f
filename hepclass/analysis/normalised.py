"""Whether weights are expected numbers of events, without which a Z or a limit means nothing."""

import re
from dataclasses import replace
from typing import Literal

from hepclass.config.data import DataSettings
from hepclass.data.definitions import DefinitionFiles
from hepclass.expressions.expression import parse
from hepclass.expressions.file_functions import Definitions, functions_in
from hepclass.expressions.nodes import Kind, Node

GeneratorUse = Literal["whole", "sign", "none"]

# Names of weights that hold no cross-section or luminosity, and names of those that may.
_GENERATOR = re.compile(
    r"gen(erator)?_?(event|evt)?_?(weight|wgt)|mc_?(event|evt)?_?(weight|wgt)|weight_?(gen|mc)\b"
    r"|lheweight|xwgtup",
    re.IGNORECASE,
)
_SIGN = re.compile(r"sign(?!al|ed)|sgn", re.IGNORECASE)
_CORRECTION = re.compile(
    r"^pu|pu_?(weight|wgt)|pile_?up|(?-i:SF)|(^|_)sf($|_)|scale_?factor|prefir|btag|jvt|trig",
    re.IGNORECASE,
)
_NORMALISING = re.compile(
    r"xs|cross|lumi|norm|total|final|scaled|sum|^(w|wt|wgt|weight|scale|factor)$", re.IGNORECASE
)
_FACTOR = re.compile(r"(?<![\w.\[])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_COMPARISON = re.compile(rf"(?:[<>]=?|[=!]=)\s*-?{_FACTOR.pattern}", re.IGNORECASE)


def never_normalised(data: DataSettings, definitions: DefinitionFiles) -> list[str]:
    """The simulated samples without a factor, whose weight is absent or the generator's alone."""
    return [
        name
        for name, own in data.samples.items()
        if own.simulated
        and not (own.scale or own.total_yield or own.cross_section)
        and is_bare(data.weight_factors(name), definitions.of(name))
    ]


def normalisation_message(samples: list[str]) -> str:
    return (
        f"No Z and no limit: nothing says how many events are expected of {', '.join(samples)}. "
        "Give each of them a `cross_section`, a `yield` or a `scale`. If the weights already are "
        "expected numbers of events, write `scale: 1`."
    )


def is_bare(factors: list[str], define: Definitions) -> bool:
    """Whether a weight has no constant factor, and no column that could hold one.

    >>> weights = ("genWeight * topWeight * (nJet >= 2)", "genWeight * 0.02", "Weight")
    >>> [is_bare([text], {}) for text in weights]
    [True, False, False]
    """
    functions = functions_in(define)

    def plain(text: str) -> str:
        return str(_as_columns(parse(text, define=functions).tree)) if functions else text

    texts, names = list(map(plain, factors)), set[str]()
    aliases: dict[str, str] = {}
    for text in texts:  # It grows by the aliases that are used.
        new = parse(text).columns - names
        aliases |= {name: plain(str(define[name])) for name in new if name in define}
        texts += [aliases[name] for name in new if name in aliases]
        names |= new
    numbers = (n for text in texts for n in _FACTOR.findall(_COMPARISON.sub("", text)))
    columns = {name for text in factors for name in parse(plain(text), define=aliases).columns}
    if any(float(n) not in (0, 1) for n in numbers) or any(map(_NORMALISING.search, columns)):
        return False
    return any(map(_GENERATOR.search, columns)) or all(map(_CORRECTION.search, columns))


def generator_use(factors: list[str], define: Definitions) -> GeneratorUse:
    """How much of the generator's weight is in a weight, going by the names of columns.

    >>> weights = ("genWeight / 2", "pu", "sign(genWeight)", "genWeight / abs(genWeight) * pu")
    >>> [generator_use([text], {}) for text in weights]
    ['whole', 'none', 'sign', 'sign']
    """
    parsed = [parse(text, define=define) for text in factors]
    if sum(_power(each.tree) for each in parsed) > 0:
        return "whole"
    columns = (name for each in parsed for name in each.columns)
    return "sign" if any(map(_GENERATOR.search, columns)) else "none"


def _power(node: Node) -> int:
    """Of the generator weight's size."""
    if node.kind is Kind.NAME:
        return int(bool(_GENERATOR.search(node.text) and not _SIGN.search(node.text)))
    powers, operators = list(map(_power, node.children)), set(node.operators)
    if operators and operators <= {"*", "/"}:
        signs = (-1 if operator == "/" else 1 for operator in node.operators)
        return powers[0] + sum(sign * each for sign, each in zip(signs, powers[1:], strict=True))
    if operators - {"+", "-"} or (node.kind is Kind.CALL and node.text == "sign"):
        return 0
    if node.kind is Kind.CALL and node.text == "TMath::Sign":
        return powers[0]
    return max(powers[1:] if node.kind is Kind.CHOICE else powers, default=0)


def _as_columns(node: Node) -> Node:
    """A correction counts as a column of scale factors, whatever numbers its inputs have."""
    if node.function:
        return Node(Kind.NAME, f"{node.text}_sf")
    return replace(node, children=tuple(map(_as_columns, node.children)))
