"""CSV and other delimited text, parsed a block of lines at a time."""

import bz2
import gzip
import io
import lzma
import mmap
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hepclass.arrays import Columns, Ints
from hepclass.data.arrow import from_arrow, to_arrow
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Chunk, Column, Load, Reader, blamed_on
from hepclass.data.formats.text_header import find_header, looks_numeric, split_fields
from hepclass.data.formats.text_lines import Block, doubtful_comment, text_blocks
from hepclass.data.formats.text_values import NotANumberError, column_type, converted
from hepclass.data.sources import Source
from hepclass.engine.executor import thread_map
from hepclass.errors import InputError

BLOCK_CHARACTERS = 8 * 2**20
_LINES_LOOKED_AT = 200
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip, ".gzip": gzip, ".bz2": bz2, ".xz": lzma}


class TextReader(Reader):
    format = "text"

    def __init__(self, source: Source, access: Access) -> None:
        super().__init__(source)
        self._access = access
        with self._open() as file:
            lines = list(islice(file, source.layout.skip_rows + _LINES_LOOKED_AT))
        self._header = find_header(lines, source.layout, self.label)
        self._positions = {name: at for at, name in enumerate(self._header.names) if name}
        self.names = self._positions.keys()
        self._types: dict[str, Column] = {}

    @cached_property
    def entries(self) -> int:  # type: ignore[override]
        if self.source.is_friend:  # Its rows will be asked for next.
            return len(self._all_rows())
        return sum(chunk.length for chunk in self.chunks([]))

    @cached_property
    def _spool(self) -> IO[bytes]:
        """The parsed rows, in a temporary file for random access."""
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        with blamed_on(self.label), pa.ipc.new_stream(file, self._first_rows.schema) as stream:
            for block in self._blocks(BLOCK_CHARACTERS):
                stream.write_table(self._parse(block))
        file.flush()
        return file

    def _all_rows(self) -> pa.Table:
        """Mapped anew for each use, so that the pages which were read do not stay in memory."""
        mapped = mmap.mmap(self._spool.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()

    def column(self, name: str) -> Column | None:
        if name in self._positions and name not in self._types:
            values = self._first_rows.column(self._positions[name])
            self._types[name] = column_type(values)
        return self._types.get(name)

    @cached_property
    def _first_rows(self) -> pa.Table:
        with blamed_on(self.label):
            return self._parse(next(self._blocks(2**18), Block("", 1))).slice(0, 500)

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        return [0, self.entries]

    def loads(self, names: Iterable[str], *, threads: int = 1) -> Iterator[Load]:
        """Rows cannot be found without parsing those before them, so all are read here."""
        names = sorted(set(names))
        self.require(names)
        start = 0
        with blamed_on(self.label):
            for block in self._blocks(BLOCK_CHARACTERS):
                if rows := self._parse(block):
                    columns = thread_map(partial(self._column, rows, block), names, threads)
                    yield Chunk(start, len(rows), dict(zip(names, columns, strict=True)))
                    start += len(rows)

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        rows = self._all_rows()[start:stop]
        try:
            return {name: self._values(rows, name) for name in names}
        except NotANumberError:
            for _ in self.chunks(names):  # This raises the error with its line number.
                pass
            raise

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        packer = _DECOMPRESSORS.get(Path(self.source.name.partition("?")[0]).suffix.lower())
        with self._access.open(buffered=True) as stored:
            plain = packer.open(stored) if packer else stored
            with io.TextIOWrapper(plain, encoding="utf-8-sig") as file:
                yield file

    def _blocks(self, size: int) -> Iterator[Block]:
        with self._open() as file:
            yield from text_blocks(file, self._header.delimiter, skip=self._header.lines, size=size)

    def _parse(self, block: Block) -> pa.Table:
        """The rows that are not blank, as text."""
        text, delimiter = block.text, self._header.delimiter
        if doubt := doubtful_comment(block, delimiter):
            raise InputError(
                f"{self.label}, line {doubt[0]} starts with {doubt[1]!r}. If it is a comment, "
                "start it with #. If it is a row, put its first value in double quotes."
            )
        keys = [str(at) for at in range(len(self._header.names))]
        data = f"{text}\n".encode()
        ragged: list[str] = []

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(f"{delimiter} \t"):
                ragged.append(row.text)
            return "skip"

        rows = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
        if ragged:
            fields = split_fields(ragged[0].partition("\n")[0], delimiter)
            raise InputError(
                f"{self.label}, line {self._line_of(fields, block)}: {len(fields)} values where "
                f"the table has {len(keys)} columns: {ragged[0][:60]!r}."
            )
        if '"' in text and len(rows) < text.count("\n"):
            self._refuse_swallowed_rows(rows, block)
        blank = _blank_rows(rows)
        return rows.take(to_arrow(np.delete(np.arange(len(rows)), blank))) if len(blank) else rows

    def _refuse_swallowed_rows(self, rows: pa.Table, block: Block) -> None:
        """After a stray quote, the rows up to the next one would be read as one value."""
        delimiter, width = self._header.delimiter, rows.num_columns
        for column in rows.columns:
            for value in column.filter(pc.match_substring(column, "\n")).to_pylist():
                lines = [split_fields(line, delimiter) for line in value.split("\n")[1:]]
                if any(len(row) == width and any(map(looks_numeric, row)) for row in lines):
                    before = block.text.partition('"' + value.partition("\n")[0] + "\n")[0]
                    line = block.line + before.count("\n")
                    raise InputError(
                        f"{self.label}, line {line}: a quote is not closed in this row, so the "
                        "next rows would be read as one value."
                    )

    def _values(self, rows: pa.Table, name: str) -> Any:
        values = rows.column(self._positions[name])
        return converted(values, self._types[name], self.source.layout.decimal)

    def _column(self, rows: pa.Table, block: Block, name: str) -> Any:
        try:
            return self._values(rows, name)
        except NotANumberError as error:
            fields = [column[error.row].as_py().strip() for column in rows.columns]
            line = self._line_of(fields, block)
            raise InputError(f"{self.label}, line {line}: column {name!r} {error}") from None

    def _line_of(self, fields: list[str], block: Block) -> int:
        lines = enumerate(block.text.split("\n"), block.line)
        delimiter = self._header.delimiter
        return next((n for n, line in lines if split_fields(line, delimiter) == fields), block.line)


def _blank_rows(rows: pa.Table) -> Ints:
    """Rows of nothing but delimiters, as spreadsheets leave them."""
    blank = np.arange(len(rows))
    for column in rows.columns:
        if len(blank):
            values = pc.utf8_trim_whitespace(column.take(to_arrow(blank)))
            blank = blank[from_arrow(pc.binary_length(values)) == 0]
    return blank
