"""A table as CSV, Markdown or LaTeX, with users' names kept as text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

from hepclass.render import cells
from hepclass.render.process_rows import split_at_math
from hepclass.render.table import Cell, Interval, Measured, Number, Process, Table, Verdict


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.title() if letter.isupper() else name.lower()}$"


_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a row's \\, a bracket or a star would be read as its argument.
    **{character: "{" + character + "}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "√": r"$\surd$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "ℓ": r"$\ell$",
    "²": "$^2$",
    "₀": "$_0$",
    "⁻": "$^-$",
    "¹": "$^1$",
    "≪": r"$\ll$",
    "⟨": r"$\langle$",
    "⟩": r"$\rangle$",
    **{letter: _greek_command(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
}


def spreadsheet_text(words: str) -> str:
    """Text that no spreadsheet takes for a formula.

    >>> spreadsheet_text("=SUM(A1)"), spreadsheet_text("Z+jets")
    ("'=SUM(A1)", 'Z+jets')
    """
    words = cells.one_line(words)
    return "'" + words if words.lstrip().startswith(("=", "+", "-", "@")) else words


def to_csv(table: Table) -> str:
    """Numbers keep every digit, and errors and bounds get columns of their own."""
    rows = [[_csv_fields(cell) for cell in row] for row in table.rows]
    fields = [
        (at, suffix)
        for at in range(len(table.columns))
        for suffix in dict.fromkeys(["", *(suffix for row in rows for suffix in row[at])])
    ]
    header = [table.columns[at] + suffix for at, suffix in fields]
    return csv_text(header, ([row[at].get(suffix, "") for at, suffix in fields] for row in rows))


def csv_text(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(spreadsheet_text, header))
    writer.writerows(rows)
    return stream.getvalue()


def _csv_fields(cell: Cell) -> dict[str, str]:
    """A cell's fields, by the suffix of their column's name."""
    numbers: dict[str, float | None]
    match cell:
        case str() | Verdict() | bool():
            return {"": spreadsheet_text(cells.text(cell))}
        case Measured():
            numbers = {"": cell.value, " error": cell.error}
        case Interval():
            numbers = {"": cell.value, " low": cell.low, " high": cell.high}
        case Number():
            numbers = {"": cell.value}
        case _:
            numbers = {"": cell}
    return {suffix: str(value) if cells.known(value) else "" for suffix, value in numbers.items()}


def to_markdown(table: Table) -> str:
    def line(row: Sequence[Cell]) -> str:
        return "| " + " | ".join(_markdown(cells.text(cell)) for cell in row) + " |"

    rule = "|" + "".join("---:|" if right else "---|" for right in cells.numeric_columns(table))
    body = "\n".join([line(table.columns), rule, *map(line, table.rows)])
    parts = [f"**{_markdown(table.title)}**", body, _markdown(table.caption)]
    return "\n\n".join(part for part in parts if part) + "\n"


def _markdown(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", cells.one_line(words))


def to_latex(table: Table) -> str:
    """A `tabular` that needs no package, to be `\\input` into a table or a slide."""

    def line(row: Sequence[Cell]) -> str:
        return "  " + " & ".join(map(_latex, row)) + r" \\"

    alignment = "".join("r" if right else "l" for right in cells.numeric_columns(table))
    comments = [f"% {_latex(words)}" for words in (table.title, table.caption) if words]
    rule = r"  \hline"
    body = [rule, line(table.columns), rule, *map(line, table.rows), rule]
    return "\n".join([*comments, rf"\begin{{tabular}}{{{alignment}}}", *body, "\\end{tabular}\n"])


def _latex(cell: Cell) -> str:
    words = cells.text(cell)
    if isinstance(cell, Process) and cell.label:
        parts = enumerate(split_at_math(cells.one_line(cell.label)))
        return "".join(f"${part}$" if at % 2 else _latex(part) for at, part in parts)
    if isinstance(cell, str | Verdict | bool) or words == cells.MISSING:
        return words.translate(str.maketrans(_LATEX))
    if isinstance(cell, Interval):
        words = "{{{}}}^{{+{}}}_{{-{}}}".format(*cells.interval_parts(cell))
    words = re.sub(r"e([+-]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", words)
    for plain, math in (("±", r"\pm"), ("%", r"\%"), ("inf", r"\infty"), (",", "{,}")):
        words = words.replace(plain, math)
    return f"${words}$"


WRITERS = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
