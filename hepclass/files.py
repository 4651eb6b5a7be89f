"""Atomic writing, checksums and JSON."""

import errno
import json
import os
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from hepclass.errors import InputError, NoRoomError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_LARGE_BYTES = 4 * 2**20


def expand_variables(path: str) -> str:
    """A path or URL with the values of its environment variables."""
    expanded = os.path.expandvars(path)
    if unset := re.search(r"\$\{\w+\}", expanded):
        raise InputError(f"{unset[0]} is not set in the environment.")
    return expanded


@contextmanager
def naming_a_full_disk(path: Path | str) -> Iterator[None]:
    """Add the path to a disk-full error, which does not name its file."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise NoRoomError(f"{path} cannot be written: {os.strerror(error.errno)}.") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` if the block raises no error."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with naming_a_full_disk(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def require_folders_above(path: Path) -> None:
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{path} cannot be written: {file} is a file, not a folder.")


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def signature(path: Path) -> str:
    """A checksum of all of a file's bytes."""
    try:
        status = path.stat()
        if status.st_size <= _LARGE_BYTES:
            return sha256(path.read_bytes()).hexdigest()[:16]
        return _large_signature(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except (FileNotFoundError, IsADirectoryError):
        return "absent"


def has_signature(path: Path, known: Collection[str]) -> bool:
    """Whether a file has one of these signatures. Release 0.1.0 used a large file's size."""
    return signature(path) in known or (path.is_file() and str(path.stat().st_size) in known)


@lru_cache(maxsize=64)
def _large_signature(path: Path, _state: tuple[int, ...]) -> str:
    """Uses a hash that is faster than the disk. It is cached until `_state` changes."""
    from xxhash import xxh3_128

    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()


def to_json(value: Any, indent: int | None = 2) -> str:
    """Strict JSON, with null for numbers that are not finite.

    >>> to_json(float("nan"))
    'null'
    """
    import pydantic_core

    return pydantic_core.to_json(
        value, indent=indent, ensure_ascii=True, inf_nan_mode="null"
    ).decode()


def digest(value: Any) -> str:
    """A short fingerprint of JSON-like data. The order of keys counts."""
    return sha256(json.dumps(value).encode()).hexdigest()[:32]
