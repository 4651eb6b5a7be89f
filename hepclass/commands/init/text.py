"""The text of a first config, with comments on what was chosen and what to do next."""

import math
import os
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from hepclass.commands.init.request import InitRequest
from hepclass.commands.init.summary import InitSummary
from hepclass.expressions.expression import quote
from hepclass.expressions.missing import entries
from hepclass.render.cells import one_line
from hepclass.render.lists import by_reason, listed

_NORMALISATION = """\
  # The significance counts each sample's sum of weights as its expected events. If that is not so,
  # give the sample one of:
  #   scale: 0.012
  #   yield: 95.2
  #   cross_section: 1.2, with luminosity: 139000 and sum_of_weights: 2500000 (pb, pb^-1)"""

_REST = """
# spectators: [mass]             # stored and checked for sculpting, but not trained on

split: {folds: 5}                # every event is scored by a model that never saw it

models:
  auto: {type: auto}
  # bdt: {type: xgboost, n_estimators: 400, max_depth: 6, learning_rate: 0.1}
  # fisher: {type: fisher}

# significance:
#   systematics:
#     luminosity: {norm: 0.02}"""


def config_text(summary: InitSummary, request: InitRequest, path: Path) -> str:
    lines = [
        "# Written by `hepclass init`. It runs as it is; check the choices below.",
        *(line for warning in summary.warnings for line in _comment(f"NOTE: {warning}")),
        "",
        "data:",
        *_reading(request, path),
        *_events(summary),
        _NORMALISATION,
        *_samples(summary),
        "",
        *_features(summary),
        _REST,
    ]
    return "\n".join(lines) + "\n"


def _text(value: str) -> str:
    return str(yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf)).strip()


def _list(values: Iterable[str]) -> str:
    return f"[{', '.join(map(_text, values))}]"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(one_line(text), 100, initial_indent="# ", subsequent_indent="#   ")


def _reading(request: InitRequest, path: Path) -> Iterator[str]:
    folder = os.path.relpath(Path.cwd(), path.absolute().parent.resolve())
    yield f"  dir: {_text(folder)}  # where `files` are, relative to this file"
    if request.tree is not None:
        yield f"  tree: {_text(request.tree)}"
    layout = request.text.layout()
    if layout.delimiter is not None:
        yield f"  delimiter: {_text(layout.delimiter)}"
    if layout.columns is not None:
        yield f"  columns: {_list(layout.columns)}"
    if layout.skip_rows:
        yield f"  skip_rows: {layout.skip_rows}"
    if layout.decimal != ".":
        yield f"  decimal: {_text(layout.decimal)}"


def _events(summary: InitSummary) -> Iterator[str]:
    yield '  # selection: ["nJet >= 2", "Jet_pt[0] > 30"]  # a list gives a cut flow'
    if summary.weight is None:
        yield '  # weight: "genWeight * puWeight"  # without it, every event counts once'
    else:
        yield f"  weight: {_text(summary.weight)}  # of simulated events"
    if summary.event_id:
        yield f"  event_id: {_list(summary.event_id)}  # fixes each event's fold"
    else:
        yield "  # event_id: [run, event]  # none was found, so the features fix an event's fold"
    infinities = {"feature:*": [math.inf, -math.inf]} if summary.infinities_are_missing else {}
    if missing := ", ".join(entries(summary.missing | infinities)):
        yield f"  missing: {{{missing}}}  # these values seem to stand for 'missing'"


def _samples(summary: InitSummary) -> Iterator[str]:
    yield "  samples:"
    for name, sample in summary.samples.items():
        yield f"    {_text(name)}:"
        yield f"      role: {sample.role}"
        yield f"      files: {_list(sample.files)}"
        if sample.selection is not None:
            yield f"      selection: {_text(sample.selection)}"
        if sample.role == "data":
            yield "      # deduplicate: true  # if the files overlap; it needs event_id"


def _features(summary: InitSummary) -> Iterator[str]:
    for reason, names in by_reason(summary.left_out).items():
        yield from _comment(f"Left out ({reason}): {listed(names, 60)}")
    yield "features:"
    for name, text in summary.features.items():
        plain = text in (name, quote(name))
        yield f"  - {_text(name)}" if plain else f"  - {_text(name)}: {_text(text)}"
