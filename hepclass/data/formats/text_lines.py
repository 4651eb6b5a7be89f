"""The lines of a text table, without its comments."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import IO, NamedTuple

_LONGEST_VALUE = 200  # In lines
# What a spreadsheet writes in place of a value. A row that starts with one is no comment.
_CELL_ERRORS = r"(?:N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!|ERROR!)"
_INVISIBLE = r"[^\S\n]|[\ufeff\u200b-\u200f\u2060]"
# Other programs start a comment with these.
_OTHER_MARKS = ("//", "/*", "%", "!", ";")


class Block(NamedTuple):
    """Whole lines of the file, with comments left blank, and the number of the first."""

    text: str
    line: int


@cache
def _comments_and_quotes(delimiter: str) -> re.Pattern[str]:
    """A quoted value is matched too, as group 1, since a # in it starts no comment."""
    if delimiter == " ":
        separator, cell = r"[ \t]", _CELL_ERRORS
    else:
        separator = re.escape(delimiter)
        cell = rf"(?:{_CELL_ERRORS}|#{{2,}}{separator})"
    quoted = rf'(?:^|(?<={separator}))"(?:[^"]|"")*(?:"|\Z)'
    return re.compile(rf"^{_indent(delimiter)}#(?!{cell}).*|({quoted})", re.MULTILINE)


def _indent(delimiter: str) -> str:
    """Where tabs separate the values, a leading one is an empty value."""
    return rf"(?:(?!\t)(?:{_INVISIBLE}))*" if delimiter == "\t" else f"(?:{_INVISIBLE})*"


def doubtful_comment(block: Block, delimiter: str) -> tuple[int, str] | None:
    """The number and the mark of the first line that may be a comment or a row."""
    marks = [re.escape(m) for m in _OTHER_MARKS if m[0] != delimiter and m[0] in block.text]
    start = re.compile(rf"\n{_indent(delimiter)}(?!//[\w.-]+/)({'|'.join(marks)})")  # Not a path
    if not (marks and start.search(f"\n{block.text}")):
        return None
    unquoted = _comments_and_quotes(delimiter).sub(lambda m: re.sub(".", "_", m[0]), block.text)
    found = start.search(f"\n{unquoted}")
    return found and (block.line + unquoted.count("\n", 0, found.start()), found[1])


def without_comments(text: str, delimiter: str) -> str:
    r"""The text with its comment lines left blank.

    >>> without_comments('# 5" wide\n1,"a\n#b"\n  #2,c\n#N/A,d\n', ",")
    '\n1,"a\n#b"\n\n#N/A,d\n'
    """
    if "#" not in text or delimiter == "#":
        return text
    return _comments_and_quotes(delimiter).sub(r"\1", text)


def text_blocks(file: IO[str], delimiter: str, *, skip: int, size: int) -> Iterator[Block]:
    """About `size` characters at a time, after the first `skip` lines."""
    line = 1 + sum(1 for _ in islice(file, skip))
    while text := file.read(size):
        text = without_comments(text + file.readline(), delimiter)
        # A quoted value may hold line breaks. A stray quote must not swallow the file.
        if '"' in text and text.count('"') % 2:
            text = without_comments(text + _up_to_closing_quote(file), delimiter)
        if delimiter == " ":
            text = "\n".join(" ".join(each.split()) for each in text.split("\n"))
        yield Block(text, line)
        line += text.count("\n")


def _up_to_closing_quote(file: IO[str]) -> str:
    lines = []
    for line in islice(file, _LONGEST_VALUE):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
