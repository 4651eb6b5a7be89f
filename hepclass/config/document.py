"""Parsing YAML into plain values, with the line number of each key.

PyYAML's own loader follows YAML 1.1 and silently changes some values. So they are built here from
its parser's events, by the rules of YAML 1.2: `1e-3` is a number, while `no` and `00410470` stay
text. Keys are always text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import yaml

from hepclass.errors import InputError, KeyPath

MAX_BYTES = 4_000_000
MAX_VALUES = 200_000  # With aliases expanded
MAX_DEPTH = 40

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_QUOTE_IT = 'Put expressions and globs in quotes, as in "Jet_pt[0] > 30" or "*.root".'
_NO_BREAK = "\N{NO-BREAK SPACE}"
_RETYPE_IT = "There are no-break spaces here: retype them as plain spaces."
# YAML takes it for a letter, so a key runs on into its value.
_KEY_RUNS_ON = re.compile(rf"\s*[\w.+-]+:{_NO_BREAK}")
_HINTS = {
    b"\t": "Indent with spaces, not tabs.",
    _NO_BREAK.encode(): _RETYPE_IT,
    b"```": "Remove the Markdown fence.",
}


@dataclass
class Document:
    """Parsed values, and for each key the place where it was written."""

    value: Any
    places: dict[KeyPath, str] = field(default_factory=dict)

    def place(self, path: KeyPath) -> str:
        """The "file:line" of a key, or of its nearest parent that is in a file."""
        return next(
            self.places[path[:depth]]
            for depth in range(len(path), -1, -1)
            if path[:depth] in self.places
        )

    def located(self, error: InputError) -> InputError:
        """The error, prefixed by the file, line and key that caused it."""
        key = ".".join(str(part) for part in error.at if isinstance(part, str))
        return InputError(": ".join(filter(None, (self.place(error.at), key, str(error)))))


def parse_document(text: bytes, source: str) -> Document:
    if len(text) > MAX_BYTES:
        raise InputError(f"{source}: a config may not be larger than {MAX_BYTES:,} bytes.")
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return _DocumentBuilder(events, source).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        hint = _hint(text, start, line)
        if earlier := _key_that_runs_on(text, line):
            line, hint = earlier, _RETYPE_IT
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}. {hint}") from error
    except yaml.reader.ReaderError as error:
        line = text[: error.position].count(b"\n") + 1
        raise InputError(f"{source}:{line}: not UTF-8 text ({error.reason}).") from error


def _key_that_runs_on(text: bytes, line: int) -> int | None:
    """The number of such a line. YAML may notice it only at a later `line`."""
    lines = enumerate(text.splitlines()[:line], start=1)
    return next((n for n, each in lines if _KEY_RUNS_ON.match(each.decode(errors="replace"))), None)


def _hint(text: bytes, start: int, line: int) -> str:
    """The likely cause of a syntax error at `line`, in a construct that began at `start`."""
    nearby = b"".join(text.splitlines()[max(line - 2, 0) : line])
    if cause := next((hint for mark, hint in _HINTS.items() if mark in nearby), None):
        return cause
    if start != line:
        return f"Check the indentation, quotes and brackets from line {start} on."
    return _QUOTE_IT


class _DocumentBuilder:
    def __init__(self, events: Iterator[Any], source: str) -> None:
        self.events = events
        self.source = source
        self.places: dict[KeyPath, str] = {(): source}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def document(self) -> Document:
        values = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                values.append(self.value(next(self.events), (), inline=False))
                if values[-1] is not None and any(each is not None for each in values[:-1]):
                    self.fail(event, "a second document starts here; remove the '---'.")
        return Document(next((each for each in values if each is not None), None), self.places)

    def fail(self, event: Any, message: str) -> NoReturn:
        raise InputError(f"{self.place(event)}: {message}")

    def place(self, event: Any) -> str:
        return f"{self.source}:{event.start_mark.line + 1}"

    def value(self, event: Any, path: KeyPath, *, inline: bool) -> Any:
        if len(path) > MAX_DEPTH:
            self.fail(event, f"nested deeper than {MAX_DEPTH} levels.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.fail(event, f"*{event.anchor} refers to no anchor. {_QUOTE_IT}")
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        if event.tag is not None:
            self.fail(event, f"YAML would drop the '!' that this value starts with. {_QUOTE_IT}")
        size_before = self.size
        self.count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _resolve(self.plain_text(event, inline=inline))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(path, inline=bool(event.flow_style))
        else:
            value = self.mapping(path, inline=bool(event.flow_style))
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size_before
        return value

    def count(self, event: Any, values: int) -> None:
        self.size += values
        if self.size > MAX_VALUES:
            self.fail(event, f"the config holds more than {MAX_VALUES:,} values, aliases included.")

    def plain_text(self, event: Any, *, inline: bool) -> str:
        text: str = event.value
        if _KEY_RUNS_ON.match(text):
            self.fail(event, _RETYPE_IT)
        if inline and text.count("(") != text.count(")"):
            self.fail(event, f"YAML cuts {text!r} off at the comma. {_QUOTE_IT}")
        return text

    def sequence(self, path: KeyPath, *, inline: bool) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            self.places[(*path, len(items))] = self.place(event)
            items.append(self.value(event, (*path, len(items)), inline=inline))
        return items

    def mapping(self, path: KeyPath, *, inline: bool) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent) or event.tag is not None:
                self.fail(event, f"a key must be plain text. {_QUOTE_IT}")
            key = event.value if event.style else self.plain_text(event, inline=inline)
            if key in entries:
                self.fail(event, f"{key!r} is repeated; it is also at {self.places[(*path, key)]}.")
            self.places[(*path, key)] = self.place(event)
            entries[key] = self.value(next(self.events), (*path, key), inline=inline)
        merged = entries.pop("<<", [])
        for parent in merged if isinstance(merged, list) else [merged]:
            if not isinstance(parent, dict):
                raise InputError(f"{self.places[(*path, '<<')]}: '<<' merges only sections.")
            entries = parent | entries
        return entries


class _Decimal(float):
    """A float that remembers its text, so that a sample named 0.10 is not renamed to 0.1."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def _resolve(text: str) -> Any:
    """The value of an unquoted scalar.

    >>> [_resolve(text) for text in ("1e-3", "12", "00410470", "no", "True", "-.inf")]
    [0.001, 12, '00410470', 'no', True, -inf]
    """
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return _Decimal(text) if _FLOAT.fullmatch(text) else text
