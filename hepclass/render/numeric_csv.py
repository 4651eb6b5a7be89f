"""CSV for large arrays of numbers, which would be slow to write cell by cell as a `Table`."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepclass.arrays import Floats
from hepclass.render.formats import csv_text, spreadsheet_text


def numeric_csv(columns: Sequence[str], blocks: Mapping[tuple[str, ...], Floats]) -> str:
    """The rows of each block, with its labels in the first columns. NaN leaves a field empty.

    >>> print(numeric_csv(["name", "x", "y"], {("=a",): np.array([[0.5, np.nan]])}), end="")
    name,x,y
    '=a,0.5,
    """
    rows = []
    for labels, numbers in blocks.items():
        safe = [spreadsheet_text(label) for label in labels]
        values = np.where(np.isnan(numbers), "", numbers.astype(object)).tolist()
        rows += [safe + row for row in values]
    return csv_text(columns, rows)
