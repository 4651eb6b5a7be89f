"""URLs as text. A user name, a password and a query may be secret: only requests carry them."""

import os
import re
from typing import Any

_SCHEME = re.compile(r"[a-zA-Z][\w+:]+://")
_LOGIN = re.compile(r"(?<=://)[^/?\s]*@")
_URL_IN_TEXT = re.compile(r"""\w://\S*?(?=[.,:;'")\]}]*(?:\s|$))""")
# Outside HTTP, a question mark that no `name=` follows is a wildcard.
_QUERY = re.compile(r"\?(?=&?[\w.-]+=)")
_WITH_TREE = re.compile(r"(.+\.root(?:\.\d+)?):([^:]+)")
# A token of EOS has a colon of its own.
_QUERY_WITH_TREE = re.compile(r"(.+(?<!zteos64)):([A-Za-z_/][\w/.;-]*)")
_CREDENTIAL = re.compile(
    r"auth|token|sig|secret|pass|credential|expire|policy|api.?key|key.?(pair.?)?id"
    r"|^x-(amz|goog)-|^s[et]$",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"[\w./%+-]+\.(root|parquet|csv|tsv|txt|feather)(\.\w+)?")


def is_url(text: str) -> bool:
    return _SCHEME.match(text) is not None


def split_query(url: str) -> tuple[str, str]:
    """The address, and the query with its question mark.

    >>> split_query("root://host//b?.root?authz=T")
    ('root://host//b?.root', '?authz=T')
    """
    found = re.search(r"\?", url) if re.search("https?://", url) else _QUERY.search(url)
    return (url[: found.start()], url[found.start() :]) if found else (url, "")


def split_tree(pattern: str) -> tuple[str, str | None]:
    """The file and the tree in `file.root:tree`, where a URL's query may come before or after.

    >>> split_tree("https://host/a.root?x=1:t"), split_tree("https://host/a.root:t?x=1")
    (('https://host/a.root?x=1', 't'), ('https://host/a.root?x=1', 't'))
    """
    address, query = split_query(pattern) if _names_a_url(pattern) else (pattern, "")
    if found := _WITH_TREE.fullmatch(address):
        return found[1] + query, found[2]
    if re.search(r"\.root\b", pattern) and (found := _QUERY_WITH_TREE.fullmatch(query)):
        return address + found[1], found[2]
    return pattern, None


def public_url(url: str) -> str:
    """A URL as it is shown and stored. Of its query, only what names a file is kept.

    >>> public_url("https://me:word@host/get?file=a.root&k=SECRET")
    'https://host/get?file=a.root'
    """
    address, fields = _address_and_fields(url)
    return _joined(address, [each for each in fields if _FILE_NAME.fullmatch(_value(each))])


def without_credentials(url: str) -> str:
    """All of a URL that may say which file is meant. It may hold secrets of an unusual kind."""
    address, fields = _address_and_fields(url)
    return _joined(address, [each for each in fields if not _CREDENTIAL.search(each.split("=")[0])])


def public_text(text: str) -> str:
    """A message with `public_url` in place of each URL.

    >>> public_text("503, url='https://host/a.root?authz=T'. Try again.")
    "503, url='https://host/a.root'. Try again."
    """
    return re.sub(rf"\w*{_URL_IN_TEXT.pattern}", lambda found: public_url(found[0]), text)


def public_settings(value: Any) -> Any:
    """JSON-like data with `public_url` in place of each string that is a URL."""
    if isinstance(value, dict):
        return {name: public_settings(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [public_settings(item) for item in value]
    if not (isinstance(value, str) and _names_a_url(value)):
        return value
    url, tree = split_tree(value)
    return public_url(url) + (f":{tree}" if tree else "")


def _names_a_url(pattern: str) -> bool:
    return is_url(os.path.expandvars(pattern))


def _address_and_fields(url: str) -> tuple[str, list[str]]:
    address, query = split_query(url)
    return _LOGIN.sub("", address), query[1:].split("&") if query else []


def _value(field: str) -> str:
    return field.partition("=")[2]


def _joined(address: str, fields: list[str]) -> str:
    return f"{address}?{'&'.join(fields)}" if fields else address
