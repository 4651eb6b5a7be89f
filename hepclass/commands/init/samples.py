"""The samples that follow from the files and the label that the user gave to `init`."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hepclass.commands.init.request import InitRequest
from hepclass.commands.init.summary import SampleChoice
from hepclass.config.data import Role
from hepclass.data.labels import Label, plain_label
from hepclass.data.readers import open_source
from hepclass.data.sources import Source, find_sources
from hepclass.errors import InputError, nearest
from hepclass.expressions.expression import quote
from hepclass.urls import public_settings

_MOST_SAMPLES_PER_ROLE = 12
_MOST_LABELS = 100
_SIGNAL_LABELS = ("1", "true", "s", "sig", "signal", "yes")
_BACKGROUND_LABELS = ("0", "-1", "false", "b", "bg", "bkg", "background", "no")


def sources_of(request: InitRequest, *patterns: Sequence[str] | None) -> list[Source]:
    files = [file for each in patterns for file in each or ()]
    return find_sources(files, tree=request.tree, layout=request.text.layout())


def choose_samples(request: InitRequest, warnings: list[str]) -> dict[str, SampleChoice]:
    sources_of(request, request.signal, request.background, request.data, request.mixed)
    samples = {"data": SampleChoice(role="data", files=request.data)} if request.data else {}
    if request.label is not None:
        return _by_label(request, request.label, warnings) | samples
    simulated: dict[str, SampleChoice] = {}
    roles: dict[Role, list[str] | None] = {
        "signal": request.signal,
        "background": request.background,
    }
    for role, patterns in roles.items():
        assert patterns  # The request has checked that.
        one_each = 1 < len(patterns) <= _MOST_SAMPLES_PER_ROLE
        for files in [[pattern] for pattern in patterns] if one_each else [list(patterns)]:
            name = _name_for(public_settings(files[0])) if one_each else role
            while name in (*simulated, "data", *(other for other in roles if other != role)):
                name += "_"
            simulated[name] = SampleChoice(role=role, files=files)
    return simulated | samples


def _name_for(pattern: str) -> str:
    """A sample's name from its file or tree.

    >>> [_name_for(each) for each in ("in/Z+jets.csv.gz", "ggh_*.root", "all.root:dir/ttbar")]
    ['Z+jets', 'ggh', 'ttbar']
    """
    last = os.path.basename(pattern.rstrip("/").rpartition(":")[2])  # noqa: PTH119
    stem = re.sub(r"(\.[a-zA-Z]+)+(\.\d+)?$", "", last) or Path(pattern).parent.name
    return re.sub(r"[^\w+.-]+", "_", stem).strip("_.-+") or Path(pattern).parent.name or "sample"


def _by_label(request: InitRequest, label: str, warnings: list[str]) -> dict[str, SampleChoice]:
    values, unlabelled = _label_values(request, label)
    by_text = {_spelling(value): value for value in values}
    if len(values) < 2:
        raise InputError(
            f"the column {label!r} has fewer than two values, so it cannot be a label."
        )
    if request.signal_label is None:
        chosen = _guess_signal(list(by_text), label, warnings)
    else:
        chosen = {"true": "1", "false": "0"}.get(request.signal_label.lower(), "")
        chosen = request.signal_label if request.signal_label in by_text else chosen
        if chosen not in by_text:
            hint = nearest(request.signal_label, by_text)
            raise InputError(f"the column {label!r} is never {request.signal_label!r}.{hint}")
    alike = [text for text in by_text if Label(label, chosen, False).almost_matches(text)]
    # `b` and `B` may be two classes, but `Signal` beside `signal` is a typing mistake.
    usual = plain_label(chosen) in _SIGNAL_LABELS
    signal = [text for text in alike if usual or text.startswith(chosen)]
    if signal[1:]:
        warnings.append(f"{', '.join(map(repr, signal))} in {label!r} were all used as signal.")
    if unlabelled:
        warnings.append(f"{unlabelled:,} rows have no value in {label!r}, and are in no sample.")
    is_text = isinstance(by_text[chosen], str)
    name, literal = quote(label), _text_literal if is_text else str
    others = [f"{name} != {literal(text)}" for text in signal]
    if unlabelled:
        others.append(f"{name} != ''" if is_text else f"!is_missing({name})")
    background = " && ".join(others)
    # Name the values that differ from the signal's only in spelling, or `split` refuses them.
    background += "".join(f" || {name} == {literal(text)}" for text in alike if text not in signal)
    selections: dict[Role, str] = {
        "signal": " || ".join(f"{name} == {literal(text)}" for text in signal),
        "background": background,
    }
    files = request.mixed or []
    return {
        role: SampleChoice(role=role, files=files, selection=cut)
        for role, cut in selections.items()
    }


def _label_values(request: InitRequest, label: str) -> tuple[list[Any], int]:
    """The labels in order of appearance, and the number of rows without a label.

    All entries are read, since files are often sorted by class.
    """
    counts: Counter[Any] = Counter()
    rows = 0
    for reader in map(open_source, sources_of(request, request.mixed)):
        for chunk in reader.chunks([label]):
            if not isinstance(values := chunk.columns[label], np.ndarray):
                raise InputError(f"the column {label!r} holds lists, so it cannot be a label.")
            counts.update(values[(values == values) & (values != "")].tolist())
            rows += chunk.length
            if len(counts) > _MOST_LABELS:
                raise InputError(f"the column {label!r} has too many values to be a label.")
    return list(counts), rows - counts.total()


def _spelling(value: Any) -> str:
    return value if isinstance(value, str) else repr(int(value) if value == int(value) else value)


def _guess_signal(values: list[str], label: str, warnings: list[str]) -> str:
    signal = [value for value in values if plain_label(value) in _SIGNAL_LABELS]
    others = [value for value in values if plain_label(value) not in _BACKGROUND_LABELS]
    chosen = (signal or others or values)[0]
    if others != [chosen] and (not signal or chosen == "1"):
        warnings.append(
            f"{label!r} takes the values {', '.join(map(repr, values))}, and {chosen!r} was used "
            "as signal. If that is wrong, change the selections, or use --signal-label."
        )
    return chosen


def _text_literal(text: str) -> str:
    mark = '"' if "'" in text else "'"
    if mark in text or "\n" in text:
        raise InputError(f"the label {text!r} cannot be written in an expression.")
    return f"{mark}{text}{mark}"
