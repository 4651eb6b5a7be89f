"""Where an export is written. It replaces only the unchanged files of an earlier export.

To recognise those, the notes of each export end with checksums of its files and of the notes.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

from hepclass.errors import InputError
from hepclass.export.names import identifier
from hepclass.files import atomic_path, require_folders_above

_CHECKSUMS = b"\nSHA-256 of the files, then of all the text above the last line:\n"


def destination(output: Path, model_name: str, suffixes: Sequence[str]) -> tuple[Path, str, str]:
    """The folder, stem and suffix. An output without one of the format's suffixes is a folder."""
    require_folders_above(output)
    if not output.is_dir() and output.suffix.lower() in suffixes:
        return output.parent, output.stem, output.suffix
    if not output.is_dir() and (output.exists() or output.suffix[1:].isalpha()):
        raise InputError(f"the output {output} must be a folder, or end in {suffixes[0]}.")
    return output, identifier(model_name), suffixes[0]


def write_export(files: Mapping[Path, bytes], notes_path: Path, notes: str) -> None:
    """Write all the files or none, and remove those of the earlier export that are left over."""
    listed = b"".join(_checksum_line(path, content) for path, content in files.items())
    text = notes.encode() + _CHECKSUMS + listed
    files = {**files, notes_path: text + _checksum_line(notes_path, text)}
    earlier = _earlier_files(notes_path)
    for path, content in files.items():
        replaceable = path in earlier or (_is_plain_file(path) and path.read_bytes() == content)
        if os.path.lexists(path) and not replaceable:
            raise InputError(
                f"{path} exists, and `hepclass export` did not write it, or it was edited. "
                "Move it, or choose another output with -o."
            )
    with ExitStack() as stack:
        for path, content in reversed(files.items()):  # So that the notes are replaced last.
            stack.enter_context(atomic_path(path)).write_bytes(content)
    for path in earlier.difference(files):
        path.unlink()


def _checksum_line(path: Path, content: bytes) -> bytes:
    return sha256(content).hexdigest().encode() + b"  " + os.fsencode(path.name) + b"\n"


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _earlier_files(notes_path: Path) -> set[Path]:
    """The files that these notes list, and that are unchanged."""
    if not _is_plain_file(notes_path):
        return set()
    *lines, last = notes_path.read_bytes().splitlines(keepends=True) or [b""]
    text = b"".join(lines)
    if last != _checksum_line(notes_path, text):
        return set()
    listed = text.rpartition(_CHECKSUMS)[2].splitlines(keepends=True)
    paths = [notes_path.with_name(os.fsdecode(line[:-1].partition(b"  ")[2])) for line in listed]
    return {notes_path} | {
        path
        for path in paths
        if _is_plain_file(path) and _checksum_line(path, path.read_bytes()) in listed
    }
