"""Calling a correction from a correctionlib file. The library computes it.

A correction has no value outside its bins, or for a key that it lacks, unless the file gives one.
The library would then refuse a whole array. But most such events fail the selection, so the
library is given NaN as the value there.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from hepclass.arrays import Floats, Ints
from hepclass.errors import InputError, nearest
from hepclass.expressions.file_functions import FileFunction
from hepclass.expressions.nodes import ExpressionError, Kind, Node
from hepclass.expressions.values import Value, any_missing

# What the library's C++ exceptions become.
_LIBRARY_ERRORS = (RuntimeError, ValueError, LookupError)
_REMEMBERED = 8


class Correction:
    """One correction, from a document that holds it and, if it is compound, its stack."""

    def __init__(self, function: FileFunction) -> None:
        self._function = function
        self._document = json.loads(function.content)
        self._compound = self._document.get("compound_corrections")
        own = (self._compound or self._document["corrections"])[0]
        self._types: dict[str, str] = {each["name"]: each["type"] for each in own["inputs"]}
        self._good_keys: set[object] = set()  # A large file takes a while to search.
        self._recent: dict[object, Floats] = {}

    @cached_property
    def evaluator(self) -> Any:
        try:
            import correctionlib
        except ImportError:
            raise InputError(
                f"the correction {self._function} needs correctionlib: "
                "pip install 'hepclass[correctionlib]'"
            ) from None
        # A NaN from an earlier correction of the stack would not reach the result.
        keeps_nan = not self._compound or self._compound[0]["output_op"] != "last"
        document = _nan_for_errors(self._document) if keeps_nan else self._document
        try:
            found = correctionlib.CorrectionSet.from_string(json.dumps(document))
        except _LIBRARY_ERRORS as error:
            raise InputError(f"correctionlib cannot read {self._function}: {error}") from error
        return (found.compound if self._compound else found)[self._function.name]

    def check_call(self, name: str, arguments: Sequence[Node]) -> None:
        """Refuse what is wrong whatever the events: the number of inputs, a type or a key."""
        _ = self.evaluator  # The library checks the file.
        usage = f"{name}({', '.join(f'{each}: {kind}' for each, kind in self._types.items())})"
        if len(arguments) != len(self._types):
            raise ExpressionError(
                f"{name} takes {len(self._types)} input(s), not {len(arguments)}: {usage}"
            )
        written = dict(
            zip(self._types, (list(_constants(each, set())) for each in arguments), strict=True)
        )
        for each, values in written.items():
            for value in values:
                if isinstance(value, str) != (self._types[each] == "string"):
                    raise ExpressionError(f"{each} cannot be {value!r} in {usage}")
        fixed = {
            each: written[each][0]
            for each, argument in zip(self._types, arguments, strict=True)
            if written[each] and argument.ungrouped().kind is not Kind.CHOICE
        }
        # Each key alone first, so that a misspelt one is not blamed on another.
        for others, (each, values) in product(({}, fixed), written.items()):
            for value in values:
                if (case := (each, value, *others.items())) not in self._good_keys:
                    self._check_key(name, each, value, others)
                    self._good_keys.add(case)

    def _check_key(self, name: str, of: str, key: object, others: Mapping[str, object]) -> None:
        others = {each: value for each, value in others.items() if each != of}
        trees = [each["data"] for each in self._document["corrections"]]
        categories = [each for tree in trees for each in _categories(tree, of, others)]
        known = dict.fromkeys(item["key"] for each in categories for item in each["content"])
        if not categories or key in known:
            return
        texts = [str(each) for each in known]
        # A default takes any key, so it would hide a misspelling.
        close = isinstance(key, str) and get_close_matches(
            key.lower(), [each.lower() for each in texts], cutoff=0.75
        )
        if close or all(each.get("default") is None for each in categories):
            given = " and ".join(f"{each} {value!r}" for each, value in others.items())
            raise ExpressionError(
                f"{name} has no {of} {key!r}{given and f' for {given}'}.{nearest(str(key), texts)}"
            )

    def __call__(self, *inputs: Value) -> Value:
        """The result for inputs of one length, or constants. It is missing where an input is."""
        shape = np.broadcast_shapes(*(each.data.shape for each in inputs))
        gaps = any_missing(inputs)
        rows = slice(None) if gaps is None else np.flatnonzero(~np.broadcast_to(gaps, shape))
        result = np.full(shape, np.nan)
        if size := len(result.reshape(-1)[rows]):
            arrays = [
                self._converted(name, each.data[rows] if each.data.ndim else each.data)
                for name, each in zip(self._types, inputs, strict=True)
            ]
            result.reshape(-1)[rows] = self._remembered(arrays, size)
        return Value(result)

    def describe(self, inputs: Sequence[Value], row: int) -> str:
        """The inputs of one event or object, for a message."""
        values = (each.data.item(row if each.data.ndim else 0) for each in inputs)
        texts = (f"{value:g}" if isinstance(value, float) else repr(value) for value in values)
        return ", ".join(f"{name} = {text}" for name, text in zip(self._types, texts, strict=True))

    def _converted(self, name: str, data: np.ndarray) -> np.ndarray:
        kind = self._types[name]
        if Value(data).is_text != (kind == "string"):
            wanted = "text, such as 'nominal'" if kind == "string" else "a number, not text"
            raise ExpressionError(f"the input {name} of {self._function} is {wanted}")
        if kind != "int":
            return data.astype(str if kind == "string" else np.float64, copy=False)
        whole = data.astype(np.int64)
        if (whole != data).any():
            raise ExpressionError(
                f"the input {name} of {self._function} is a whole number, "
                f"not {data[whole != data][0]:g}. Check the order: {', '.join(self._types)}"
            )
        return whole

    def _remembered(self, arrays: list[np.ndarray], size: int) -> Floats:
        """Each systematic divides by the nominal value, and a hash costs far less than a lookup."""
        key = tuple((a.dtype, a.shape, xxh3_128_digest(a.tobytes())) for a in arrays)
        result = self._recent.pop(key, None)
        self._recent[key] = result = self._evaluate(arrays, size) if result is None else result
        for old in list(self._recent)[:-_REMEMBERED]:
            self._recent.pop(old, None)  # Another thread may have been first.
        return result

    def _evaluate(self, arrays: list[np.ndarray], size: int) -> Floats:
        """The library takes one text for all rows, so rows are grouped by their texts."""
        for place, array in enumerate(arrays):
            if array.ndim and array.dtype.kind == "U":
                result = np.empty(size)
                for text, rows in _groups(array):
                    part = [each[rows] if each.ndim else each for each in arrays]
                    part[place] = text
                    result[rows] = self._evaluate(part, len(rows))
                return result
        evaluator = self.evaluator
        try:
            return np.asarray(evaluator.evaluate(*(a if a.ndim else a.item() for a in arrays)))
        except _LIBRARY_ERRORS as error:
            raise ExpressionError(f"{self._function} cannot be computed: {error}") from error


@lru_cache(maxsize=128)
def correction(function: FileFunction) -> Correction:
    return Correction(function)


def _groups(texts: np.ndarray) -> Iterator[tuple[np.ndarray, Ints]]:
    """Each text with its rows. There are few, so this is faster than sorting."""
    left = np.ones(len(texts), bool)
    while left.any():
        text = np.asarray(texts[left.argmax()])
        same = texts == text
        left &= ~same
        yield text, np.flatnonzero(same)


def _constants(node: Node, seen: set[Node]) -> Iterator[object]:
    """The value of a literal, or those of the literals that `?:` chooses from."""
    node = node.ungrouped()
    if node.kind is Kind.CHOICE and node not in seen:  # Aliases are shared nodes.
        seen.add(node)
        for branch in node.children[1:]:
            yield from _constants(branch, seen)
    elif isinstance(node.constant, str):
        yield node.constant
    elif (number := node.literal_number()) is not None:
        yield number


def _categories(node: Any, of: str, fixed: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    """The categories on one input that can be reached when other inputs have `fixed` values."""
    if not isinstance(node, dict):
        return
    below = [node.get(key) for key in ("flow", "default", "rule")]
    match node.get("nodetype"):
        case "category" if node["input"] == of:
            yield node
            return
        case "category" if node["input"] in fixed:
            key = fixed[node["input"]]
            below = [item["value"] for item in node["content"] if item["key"] == key] or below
        case "category":
            below += [item["value"] for item in node["content"]]
        case "binning" | "multibinning":
            below += node["content"]
        case "transform" if node["input"] != of:
            fixed = {each: value for each, value in fixed.items() if each != node["input"]}
            below.append(node["content"])
    for each in below:
        if isinstance(each, dict):
            yield from _categories(each, of, fixed)


def _nan_for_errors(part: Any) -> Any:
    """A part of a document, with NaN wherever it has no value.

    The rule of a transform stays as it is: its NaN would be looked up, not returned.
    """
    if isinstance(part, list):
        return [_nan_for_errors(each) if isinstance(each, dict) else each for each in part]
    if not isinstance(part, dict):
        return part
    copy = {key: each if key == "rule" else _nan_for_errors(each) for key, each in part.items()}
    if copy.get("flow") == "error":
        copy["flow"] = math.nan
    if copy.get("nodetype") == "category" and copy.get("default") is None:
        copy["default"] = math.nan
    return copy
