"""Splitting URLs, and removing their secrets: a user name, a password or a token in the query."""

import os
import re
from collections.abc import Callable
from typing import Any

_SCHEME = re.compile(r"[a-zA-Z][\w+:]+://")
_LOGIN = re.compile(r"(?<=://)[^/?\s]*@")
_URL_IN_TEXT = re.compile(r"""\w+://\S*?(?=[.,:;'")\]}]*(?:\s|$))""")
# Outside HTTP, a question mark that no `name=` follows is a wildcard.
_QUERY = re.compile(r"\?(?=&?[\w.-]+=)")
_WITH_TREE = re.compile(r"(.+\.root(?:\.\d+)?):([^:]+)")
# An EOS token contains a colon, which does not start a tree name.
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
    return _filtered(url, lambda _, value: _FILE_NAME.fullmatch(value))


def without_credentials(url: str) -> str:
    """A URL without the usual credentials. It identifies the file, but is not safe to show."""
    return _filtered(url, lambda name, _: not _CREDENTIAL.search(name))


def public_text(text: str) -> str:
    """A message with `public_url` in place of each URL.

    >>> public_text("503, url='https://host/a.root?authz=T'. Try again.")
    "503, url='https://host/a.root'. Try again."
    """
    return _URL_IN_TEXT.sub(lambda found: public_url(found[0]), text)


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


def with_variables(pattern: str, variables: dict[tuple[str, str], str]) -> str:
    """A pattern with environment variables in place of all that `public_url` hides.

    `variables` collects their names, by field and value.

    >>> with_variables("root://me@host//a.root?authz=T&k=$K:tree", {})
    'root://${HEPCLASS_LOGIN}@host//a.root?authz=${HEPCLASS_AUTHZ}&k=$K:tree'
    """

    def hidden(field: str, value: str) -> str:
        if not value or re.fullmatch(r"\$\w+|\$\{\w+\}", value):
            return value
        name = re.sub(r"\W", "_", f"HEPCLASS_{field}".upper(), flags=re.ASCII)
        name += f"_{len(variables) + 1}" * (name in variables.values())
        return f"${{{variables.setdefault((field, value), name)}}}"

    def hidden_field(field: str) -> str:
        name, _, value = field.partition("=")
        if not value.strip("="):  # A bare token, perhaps in base64.
            return hidden("query", field)
        return field if _FILE_NAME.fullmatch(value) else f"{name}={hidden(name, value)}"

    if not _names_a_url(pattern):
        return pattern
    url, tree = split_tree(pattern)
    address, query = split_query(url)
    address = _LOGIN.sub(lambda login: hidden("login", login[0][:-1]) + "@", address)
    query = re.sub(r"(?<=[?&])[^&]+", lambda field: hidden_field(field[0]), query)
    return address + query + (f":{tree}" if tree else "")


def _names_a_url(pattern: str) -> bool:
    return is_url(os.path.expandvars(pattern))


def _filtered(url: str, keep: Callable[[str, str], object]) -> str:
    """A URL without its login, and with the fields of its query for which `keep(name, value)`."""
    address, query = split_query(url)
    fields = [each for each in query[1:].split("&") if query and keep(*each.partition("=")[::2])]
    return _LOGIN.sub("", address) + (f"?{'&'.join(fields)}" if fields else "")
