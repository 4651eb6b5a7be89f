"""Formats that are not read, known by their first bytes, with a command that converts each."""

import re
import shlex
from pathlib import PurePosixPath
from typing import NamedTuple

from hepclass.data.formats.access import Access
from hepclass.data.sources import Source
from hepclass.errors import InputError

_LOOKED_AT = 2**16
_PANDAS = "import sys, pandas as pd; {}.to_parquet(sys.argv[2])"
_ARRAYS = (
    "import sys, awkward as ak, {}; ak.to_parquet(ak.to_packed(ak.Array({})), "
    "sys.argv[2], extensionarray=False)"
)
_ONE_ROW_PER_EVENT = "If each of its arrays has one row per event, convert it"


class _Foreign(NamedTuple):
    start: bytes
    """A regular expression."""
    name: str
    advice: str
    program: str


_PICKLE = _Foreign(
    rb"\x80[\x02-\x05]",
    "a Python pickle, which hepclass never opens because a pickle can run any code",
    "If you trust it and it holds a DataFrame, convert it",
    _PANDAS.format("pd.read_pickle(sys.argv[1])"),
)
_FORMATS = (
    _PICKLE,
    _Foreign(
        rb"\x89HDF.*PYTABLES_FORMAT",
        "an HDF5 file from pandas or PyTables",
        "If you trust it and it holds one DataFrame, convert it, with `tables` installed",
        _PANDAS.format("pd.read_hdf(sys.argv[1])"),
    ),
    _Foreign(
        rb"\x89HDF",
        "an HDF5 file",
        f"{_ONE_ROW_PER_EVENT}, with the package `h5py` installed",
        _ARRAYS.format(
            "h5py; f = h5py.File(sys.argv[1]); keys = []; f.visit(keys.append)",
            "{k: f[k][()] for k in keys if isinstance(f[k], h5py.Dataset)}",
        ),
    ),
    _Foreign(
        rb"PK\x03\x04.{26}[^\0]*\.npy",
        "a NumPy npz file",
        _ONE_ROW_PER_EVENT,
        _ARRAYS.format("numpy", "dict(numpy.load(sys.argv[1]))"),
    ),
    _Foreign(
        rb"\x93NUMPY",
        "a NumPy npy file",
        "If it has one row per event, convert it",
        _PANDAS.format("import numpy; pd.DataFrame(numpy.load(sys.argv[1])).rename(columns=str)"),
    ),
    _Foreign(
        rb"FEA1",
        "in the old Feather format 1",
        "Convert it",
        _PANDAS.format("pd.read_feather(sys.argv[1])"),
    ),
    _Foreign(
        rb"\xff\xff\xff\xff",
        "an Arrow stream",
        "Convert it",
        "import sys, pyarrow as pa, pyarrow.parquet as pq; "
        "pq.write_table(pa.ipc.open_stream(sys.argv[1]).read_all(), sys.argv[2])",
    ),
)


def refuse_foreign(source: Source, access: Access) -> None:
    start, path = access.read(0, _LOOKED_AT), PurePosixPath(source.name)
    found = next((each for each in _FORMATS if re.match(each.start, start, re.DOTALL)), None)
    if {".pkl", ".pickle"} & {suffix.lower() for suffix in path.suffixes[-2:]}:  # Or compressed.
        found = found or _PICKLE
    if found:
        given = path.name if source.remote else source.location
        files = shlex.join([given, str(PurePosixPath(given).with_suffix(".parquet"))])
        raise InputError(
            f"{source.name} is {found.name}. {found.advice}"
            f"{', after downloading it' * source.remote}:\npython -c '{found.program}' {files}"
        )
