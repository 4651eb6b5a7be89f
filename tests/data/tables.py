"""The same small tables in every format, and `split` run in this process."""

import gzip
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
import yaml
from pyarrow import feather

from hepclass.data.formats.base import Reader
from hepclass.data.lookup import look_up
from hepclass.data.readers import open_source
from hepclass.data.sources import TextLayout, find_sources
from hepclass.expressions.expression import parse
from tests.support import split, write_parquet

ROOT_MADE = Path(__file__).with_name("files")


def write_tree(file, name, columns, *, basket=10**9):
    types = {
        k: v.dtype if isinstance(v, np.ndarray) else v.type.content for k, v in columns.items()
    }
    tree = file.mktree(name, types)
    for start in range(0, len(next(iter(columns.values()))), basket):
        tree.extend({key: values[start : start + basket] for key, values in columns.items()})


def write_root(path, columns, *, tree="Events", basket=10**9, **options):
    with uproot.recreate(path, **options) as file:
        write_tree(file, tree, columns, basket=basket)
    return path


def write_rntuple(path, columns):
    with uproot.recreate(path) as file:
        file.mkrntuple("Events", ak.Array(columns))


def write_text(path, columns, delimiter=","):
    rows = [list(columns), *zip(*(values.tolist() for values in columns.values()), strict=True)]
    text = "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def write_parts(folder, columns):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, rows in enumerate(np.array_split(np.arange(len(columns["event"])), 12)):
        write_parquet(folder / f"part.{number}.parquet", {k: v[rows] for k, v in columns.items()})


WRITERS = {
    ".root": lambda path, columns: write_root(path, columns, basket=170),
    ".rntuple.root": write_rntuple,
    ".parquet.gzip": write_parquet,
    ".feather": lambda path, columns: feather.write_feather(pa.table(columns), path, chunksize=170),
    "_parts": write_parts,
    ".csv": write_text,
    ".tsv.gz": lambda path, columns: write_text(path, columns, "\t"),
}


def reader(path, *, tree=None, **layout):
    (source,) = find_sources([path], tree=tree, layout=TextLayout(**layout))
    return open_source(source)


def computed(table, text, *, tree=None):
    """An expression's values in all entries of a file, or of its reader."""
    table, expression = (
        table if isinstance(table, Reader) else reader(table, tree=tree),
        parse(text),
    )
    lookup = look_up(table, expression.columns)
    chunks = map(lookup.completed, table.loads(lookup.stored))
    return np.concatenate([expression.values(chunk.columns, chunk.length) for chunk in chunks])


def lists(columns):
    return {name: values.tolist() for name, values in columns.items()}


def split_samples(folder, sample, *, features="x", **data):
    """`split` of `folder/a.yaml`, in which `sample` is both the signal S and the background B."""
    samples = {"S": {"role": "signal"} | sample, "B": {"role": "background"} | sample}
    config = {"output": "out", "data": data | {"samples": samples}, "features": features}
    (folder / "a.yaml").write_text(yaml.safe_dump(config))
    return split(folder / "a.yaml")
