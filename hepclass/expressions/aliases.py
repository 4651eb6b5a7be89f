"""Replacing the names under `define` with the expressions that they stand for."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from hepclass.expressions.corrections import correction
from hepclass.expressions.file_functions import Definitions, FileFunction, functions_in
from hepclass.expressions.misleading_forms import check
from hepclass.expressions.nodes import (
    BOOLEANS,
    MAX_LENGTH,
    NAME,
    ExpressionError,
    Kind,
    Node,
    check_depth,
    make_node,
)


@lru_cache(maxsize=4096)
def _checked_tree(text: str, from_files: tuple[str, ...]) -> Node:
    if not text:
        raise ExpressionError("it is empty")
    if NAME.fullmatch(text) and text not in BOOLEANS:  # Most features: no need to import lark.
        return Node(Kind.NAME, text)
    from hepclass.expressions.grammar import syntax_tree

    tree = syntax_tree(text)
    check(tree, from_files)
    return tree


@dataclass
class Resolver:
    """Builds the syntax tree of one expression, with its aliases replaced.

    All uses of an alias share one node, which is computed once. Nested aliases therefore cannot
    make the work grow exponentially.
    """

    define: Definitions
    columns: set[str] = field(default_factory=set)
    defaulted: set[str] = field(default_factory=set)
    aliases: dict[str, Node] = field(default_factory=dict)
    called: set[FileFunction] = field(default_factory=set)
    length: int = 0

    @cached_property
    def _functions(self) -> dict[str, FileFunction]:
        return {key.removesuffix("()"): each for key, each in functions_in(self.define).items()}

    def resolve(self, text: str, within: tuple[str, ...] = (), depth: int = 1) -> Node:
        self.length += len(text)
        if self.length > MAX_LENGTH:
            raise ExpressionError(
                f"it is longer than the limit of {MAX_LENGTH:,} characters, aliases included"
            )
        try:
            tree = _checked_tree(text.strip(), tuple(self._functions))
        except ExpressionError as error:
            if not within:
                raise
            raise ExpressionError(f"in the alias {within[-1]!r} under define, {error}") from None
        return self._expand(tree, within, depth)

    def _expand(self, node: Node, within: tuple[str, ...], depth: int) -> Node:
        check_depth(depth)
        if node.kind is Kind.NAME:
            return self._name(node, within, depth)
        if not node.children and node.kind is not Kind.CALL:
            redefined = node.text == "pi" and "pi" in self.define
            return self._name(Node(Kind.NAME, "pi"), within, depth) if redefined else node
        children = [self._expand(child, within, depth + 1) for child in node.children]
        expanded = make_node(node.kind, *children, text=node.text, operators=node.operators)
        self.defaulted.update(filter(None, [expanded.defaulted_column()]))
        if node.kind is Kind.CALL and node.text in self._functions:
            return self._bound(expanded, self._functions[node.text])
        return expanded

    def _bound(self, call: Node, function: FileFunction) -> Node:
        if function.kind == "correction":
            correction(function).check_call(call.text, call.children)
        elif len(call.children) != 2:
            raise ExpressionError(f"{call.text} takes a run and a luminosity block")
        self.called.add(function)
        return replace(call, function=function)

    def _name(self, node: Node, within: tuple[str, ...], depth: int) -> Node:
        name, text = node.text, self.define.get(node.text)
        # In its own definition a name is the stored column, so `met: met / 1000` changes units.
        if not isinstance(text, str) or within[-1:] == (name,):
            self.columns.add(name)
            return node
        if name in within:
            circle = " → ".join([*within[within.index(name) :], name])
            raise ExpressionError(f"the aliases under define refer to each other: {circle}")
        if name not in self.aliases:
            body = self.resolve(text, (*within, name), depth + 1)
            self.aliases[name] = make_node(Kind.GROUP, body, text=name)
        return self.aliases[name]
