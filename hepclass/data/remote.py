"""Requests to servers, through fsspec. A request is repeated after a temporary failure."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from hepclass.errors import HepclassError, InputError
from hepclass.urls import public_url, split_query

Answer = TypeVar("Answer")

SECONDS_BEFORE_RETRIES = (0.25, 0.5, 1, 2, 4, 8)
_TEMPORARY_STATUS = (408, 425, 429, 500, 502, 503, 504)
# XRootD's errors are all `OSError`, and only their text tells them apart.
_TEMPORARY_XROOTD = re.compile(r"Operation expired|Socket|Invalid operation|\[30(07|12|24)\]")


def request(url: str, ask: Callable[[Any, str], Answer], *, what: str = "read") -> Answer:
    """What `ask` gets from a URL's file system and its path there."""
    filesystem, path = _filesystem(url)
    waits = iter(SECONDS_BEFORE_RETRIES)
    while True:
        try:
            return ask(filesystem, path)
        except (HepclassError, MemoryError):
            raise
        except Exception as error:  # Each protocol has errors of its own.
            # fsspec calls a file "not found" whatever a web server answered.
            cause = error.__cause__ if isinstance(error, FileNotFoundError) else None
            if _is_temporary(cause or error) and (wait := next(waits, None)) is not None:
                time.sleep(wait)
                continue
            reason = _reason(cause or error).replace(split_query(url)[1] or url, "")
            # Not chained: the library's error quotes the whole URL.
            raise InputError(f"{public_url(url)} cannot be {what}: {reason}.") from None


def is_pattern(url: str) -> bool:
    address = split_query(url)[0]
    if not any(map(_has_wildcard, address.split("/")[3:])):
        return address.endswith("/")
    # Brackets may be part of a file's name.
    return bool(re.search(r"[*?]|/$", address)) or not request(url, lambda fs, at: fs.exists(at))


def matching_urls(pattern: str) -> list[str]:
    """The files that a glob names, each with the glob's query.

    fsspec's own glob leaves out, without a word, any folder that it fails to list.
    """
    address, query = split_query(pattern)
    parts = (address + "*" * address.endswith("/")).split("/")
    first = next(at for at in range(3, len(parts)) if _has_wildcard(parts[at]))
    filesystem, path = _filesystem("/".join(parts[:first]) + "/")
    folder = filesystem.unstrip_protocol(path).removesuffix("/")
    return list({url + query: None for url in _matches(folder, parts[first:], query)})


def _has_wildcard(name: str) -> bool:
    return re.search(r"[*?]|\[.+\]", name) is not None


def _matches(folder: str, parts: Sequence[str], query: str) -> Iterator[str]:
    part, *rest = parts
    if part == "**":
        yield from _matches(folder, rest or ["*"], query)
    for name, is_folder in request(f"{folder}/{query}", _listing, what="listed").items():
        if part == "**":
            yield from _matches(f"{folder}/{name}", parts, query) if is_folder else ()
        elif fnmatchcase(unquote(name), unquote(part)) and is_folder == bool(rest):
            yield from _matches(f"{folder}/{name}", rest, query) if rest else [f"{folder}/{name}"]


def _listing(filesystem: Any, path: str) -> dict[str, bool]:
    """Whether each entry is a folder. A web page's other links are left out."""
    found = filesystem.ls(path, detail=True)
    if [(entry["name"], entry["type"]) for entry in found] == [(path, "directory")]:
        raise PermissionError("permission denied")  # How fsspec-xrootd lists a closed folder.
    entries = {
        entry["name"].removeprefix(path.rstrip("/")).strip("/"): entry["type"] == "directory"
        for entry in found
    }
    return {name: kind for name, kind in entries.items() if re.fullmatch(r"[^./?#][^/?#]*", name)}


def _filesystem(url: str) -> tuple[Any, str]:
    import fsspec

    options: dict[str, Any] = {"use_listings_cache": False}  # It would hide a changed file.
    if url.startswith(("http://", "https://")):
        from aiohttp import ClientTimeout

        # Sent as typed, since a signature covers the spelling. Only what no URL may hold is quoted.
        url = quote(re.sub(r"%(?![0-9a-fA-F]{2})", "%25", url), safe="%/:?#[]@!$&'()*+,;=")
        timeout = ClientTimeout(sock_connect=30, sock_read=120)
        options |= {"encoded": True, "client_kwargs": {"timeout": timeout}}
    try:
        filesystem, path = fsspec.core.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        extra = " Install hepclass[xrootd]." if url.startswith("root") else ""
        raise InputError(f"{public_url(url)} cannot be read: {error}.{extra}") from None
    return filesystem, path


def _is_temporary(error: BaseException) -> bool:
    import aiohttp

    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in _TEMPORARY_STATUS
    broken = (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, ConnectionError)
    if isinstance(error, (*broken, TimeoutError)):
        return not isinstance(error, aiohttp.ClientSSLError)
    return _TEMPORARY_XROOTD.search(str(error)) is not None


def _reason(error: BaseException) -> str:
    import aiohttp

    if isinstance(error, aiohttp.ClientResponseError):
        return f"{error.status} {error.message}"
    if isinstance(error, FileNotFoundError):
        return "not found"
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
