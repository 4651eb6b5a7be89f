"""Writing the weights: one friend file for each input, with a row for each of its entries."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import PurePath

import numpy as np

from hepclass import __version__
from hepclass.analysis.models.scoring import Scoring
from hepclass.arrays import Columns
from hepclass.commands.reweight.plan import FOLDER, Reweighting
from hepclass.data.readers import Piece, open_source, pieces
from hepclass.data.sources import Source, format_of_name
from hepclass.data.writers import open_writer
from hepclass.engine.output import Staging
from hepclass.errors import InputError


def require_free_name(name: str, sample: str, sources: Sequence[Source]) -> None:
    """A column of the input would silently hide the friend's."""
    if open_source(sources[0]).column(name):
        message = f"the sample {sample!r} already has a column {name!r}. Choose another name."
        raise InputError(message, at=("reweight", "name"))


def write_friends(
    analysis: Reweighting,
    staging: Staging,
    sample: str,
    sources: Sequence[Source],
    scoring: Scoring,
) -> str:
    """Returns a glob that gives the files in the order of the sample's own."""
    name, executor = analysis.config.reweight.name, analysis.executor
    if (safe := _file_name(sample)) != sample:  # Two changed names could be the same.
        safe = f"{analysis.applied.index(sample)}_{safe}"
    folder = f"{FOLDER}/friends/{safe}"
    work = pieces(sources, scoring.columns, executor, optional=scoring.recipe.defaulted)
    chunks = groupby(executor.map(partial(_weights, scoring, name), work), itemgetter(0))
    ahead = next(chunks, None)
    suffix = "root" if format_of_name(sources[0].name) == "root" else "parquet"
    for index, source in enumerate(sources):
        stem = _file_name(PurePath(source.name).stem)
        path = staging.path(f"{folder}/{index:04}_{stem}.{suffix}")
        own = (columns for _, columns in ahead[1]) if ahead and ahead[0] == index else None
        first = next(own) if own else {name: np.empty(0)}
        template = {column: values[:0] for column, values in first.items()}
        with open_writer(path, template, tree=name, mark={"version": __version__}) as write:
            if own:
                write(first)
                for columns in own:
                    write(columns)
                ahead = next(chunks, None)
    return f"{folder}/*.{suffix}"


def _file_name(text: str) -> str:
    return re.sub(r"[^\w+-]", "_", text)[:100]


def _weights(scoring: Scoring, name: str, piece: Piece) -> tuple[int, Columns]:
    """With the event's id, so that a friend that is paired wrongly is noticed."""
    chunk = piece.load()
    log_ratio = scoring.evaluate(chunk.columns, chunk.length, start=chunk.start).log_ratio
    ids = {
        column: values
        for column in sorted(scoring.recipe.fold_columns if scoring.recipe.event_id else ())
        if isinstance(values := chunk.columns[column], np.ndarray) and values.dtype.kind in "iu"
    }
    # An entry without a ratio has an infinite variable, and is not selected.
    return piece.index, {name: np.exp(np.nan_to_num(log_ratio)), **ids}
