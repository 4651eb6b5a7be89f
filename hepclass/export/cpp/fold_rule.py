"""The fold rule as the body of a C++ function of `id0`, `id1`, …"""

from dataclasses import dataclass, field

from hepclass.export.cpp.literals import number
from hepclass.export.exported_model import ExportedModel
from hepclass.expressions.nodes import Kind, Node
from hepclass.expressions.operators import COMPARISONS
from hepclass.folds import FoldRule

_BINARY = {
    **{symbol: f"{{0}} {symbol} {{1}}" for symbol in "+-*"},
    **{symbol: f"Whole({{0}} {symbol} {{1}})" for symbol in COMPARISONS},
    **{symbol: f"Whole({{0}} != 0 {symbol} {{1}} != 0)" for symbol in ("&&", "||")},
    **{symbol: f"exact.whole({{0}}) {symbol} exact.whole({{1}})" for symbol in "&|"},
    "/": "exact.read(double({0}) / double({1}))",
    "^": "exact.read(std::pow(double({0}), double({1})))",
    "%": "exact.modulo(exact.whole({0}), exact.whole({1}))",
    ">>": "exact.shift(exact.whole({0}), exact.whole({1}))",
}
_UNARY = {
    "-": "-{0}",
    "+": "{0}",
    **dict.fromkeys(["!", "not"], "Whole({0} == 0)"),
    **dict.fromkeys(["abs", "fabs", "std::abs", "TMath::Abs"], "{0} < 0 ? -{0} : {0}"),
    **dict.fromkeys(["int", "trunc"], "exact.whole({0})"),
    **dict.fromkeys(["floor", "TMath::Floor"], "exact.whole({0}) - ({0} < exact.whole({0}))"),
}


def fold_statements(exported: ExportedModel) -> list[str] | None:
    """The statements, or None if the rule is an expression that cannot be translated."""
    rule, expression = exported.recipe.recipe.rule, exported.recipe.fold_expression
    if expression is None:
        return _hashed(rule, len(exported.fold_inputs))
    translation = _Translation(exported.fold_inputs)
    try:
        result = translation.variable(expression.tree)
    except _UntranslatableError:
        return None
    return [
        "using detail::Whole;",
        "detail::Arithmetic exact;",
        *translation.lines,
        f"const Whole index = exact.whole({result});",
        f"const bool valid = exact.known && index == {result};",
        f"return valid && index >= 0 && index < {rule.n_folds} ? int(index) : -1;",
    ]


def _hashed(rule: FoldRule, n_ids: int) -> list[str]:
    if rule.fractions is None:
        fold = f"int(position * {rule.n_folds})"
    else:
        train, validation, _ = rule.fractions
        fold = f"(position >= {number(train)}) + (position >= {number(train + validation)})"
    return [
        "std::uint64_t hash = 0;",
        *(f"hash = detail::mix(hash ^ detail::word(id{index}));" for index in range(n_ids)),
        f"const double position = std::ldexp(double(detail::mix(hash ^ {rule.seed}u) >> 11), -53);",
        f"return {fold};",
    ]


class _UntranslatableError(Exception):
    """The expression uses more than arithmetic on plain numbers."""


@dataclass
class _Translation:
    """One C++ variable for each step, so that an alias is written out once."""

    columns: list[str]
    lines: list[str] = field(default_factory=list)
    _done: dict[Node, str] = field(default_factory=dict)

    def variable(self, node: Node) -> str:
        if node not in self._done:
            operands = [self.variable(child) for child in node.children]
            self._done[node] = self._translate(node, operands)
        return self._done[node]

    def _assign(self, template: str | None, *operands: str) -> str:
        if template is None:
            raise _UntranslatableError
        name = f"v{len(self.lines)}"
        self.lines.append(f"const auto {name} = {template.format(*operands)};")
        return name

    def _translate(self, node: Node, operands: list[str]) -> str:
        match node.kind, node.constant:
            case Kind.GROUP, _:
                return operands[0]
            case Kind.NAME, _:
                return self._assign(f"exact.read(id{self.columns.index(node.text)})")
            case Kind.CONSTANT, int(whole):
                return self._assign(f"Whole({whole:d}u)")
            case Kind.CONSTANT, float(real):
                return self._assign(number(real))
            case Kind.UNARY | Kind.CALL, _:
                return self._assign(_UNARY.get(node.text), *operands)
            case Kind.CHOICE, _:
                return self._assign("{0} != 0 ? {1} : {2}", *operands)
            case Kind.CHAIN, _:
                result = operands[0]
                for symbol, operand in zip(node.operators, operands[1:], strict=True):
                    result = self._assign(_BINARY.get(symbol), result, operand)
                return result
        raise _UntranslatableError
