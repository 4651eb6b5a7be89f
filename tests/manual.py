"""Reads the manual's examples, and compares the outputs that it shows with the real ones."""

import re
from itertools import takewhile

import pytest

NUMBER = re.compile(r"(?<![\w.])[+-]?\d+(?:\.\d+)?")
# Another machine or library version trains slightly other models.
TOLERANCE = 0.2


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def transcript(page):
    """Each command of a page, with the excerpt of its output that follows it."""
    text = "".join(blocks(page, "console")).replace("\\\n", "")
    return re.findall(r"^\$ (hepclass .*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def missing_lines(excerpt, printed):
    """The lines of an excerpt that are not about the same in the printed text.

    An excerpt has parts of sentences, and tables with a title and some of their rows and columns.
    """
    tables, missing = printed_tables(printed), []
    rows = header = None
    for line in filter(None, excerpt.splitlines()):
        cells = re.split(r" {2,}", line.strip())
        if line in tables:
            rows, header = tables[line], None
        elif len(cells) == 1 or rows is None:
            if not has_sentence(printed, line):
                missing.append(line)
        elif header is None:
            header = cells
        elif not any(
            all(same_cell(c, cell, row.get(c, "")) for c, cell in zip(header, cells, strict=True))
            for row in rows
        ):
            missing.append(line)
    return missing


def printed_tables(printed):
    """The rows of each table, by its title. The dashes under the header show the columns."""
    lines, tables = printed.splitlines(), {}
    for at, line in enumerate(lines):
        if re.fullmatch(r"-+( +-+)+", line):
            columns = [slice(*dashes.span()) for dashes in re.finditer("-+", line)]
            tables[lines[at - 2]] = [
                {lines[at - 1][column].strip(): row[column].strip() for column in columns}
                for row in takewhile(bool, lines[at + 1 :])
            ]
    return tables


def same_cell(column, shown, real):
    if NUMBER.split(shown) != NUMBER.split(real):
        return False
    # The value comes first, and its errors after it.
    values = [[float(each) for each in NUMBER.findall(text)[:1]] for text in (shown, real)]
    if column == "AUC":
        values = [[1 - auc for auc in each] for each in values]
    return values[0] == pytest.approx(values[1], rel=TOLERANCE, abs=0.01)


def has_sentence(printed, shown):
    pattern = f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(shown)))
    numbers = pytest.approx([float(each) for each in NUMBER.findall(shown)], rel=TOLERANCE)
    return any([*map(float, found.groups())] == numbers for found in re.finditer(pattern, printed))
