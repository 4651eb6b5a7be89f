"""The errors that reach users as one message, without a traceback."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from hepclass.urls import public_text

KeyPath = tuple[str | int, ...]


class HepclassError(Exception):
    """The work failed for a reason other than bad input, such as a full disk."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(public_text(message))


class InputError(HepclassError):
    """The config, an option or an input file is wrong. The command line exits with code 2.

    Args:
        message: What is wrong, and how to correct it.
        at: The config key that caused it, such as ("data", "weight"). Its file and line are shown.

    Example:
        >>> import hepclass
        >>> try:
        ...     hepclass.load("bdt.hepclass", threads=0)
        ... except InputError as error:
        ...     print(error)
        threads must be at least 1, not 0.
    """

    exit_code = 2

    def __init__(self, message: str, *, at: KeyPath = ()) -> None:
        super().__init__(message)
        self.at = at


class NoRoomError(HepclassError, OSError):
    """A disk or a quota is full."""


@contextmanager
def blaming(*key: str | int) -> Iterator[None]:
    """Set `at` of an `InputError` in this block to a config key, unless it is set already."""
    try:
        yield
    except InputError as error:
        error.at = error.at or key
        raise


@contextmanager
def prefixed(place: str) -> Iterator[None]:
    """Begin the message of an `InputError` in this block with where it happened, such as a file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}", at=error.at) from error


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence to append to an error: the valid names closest to a wrong one.

    >>> nearest("jet_PT", ["Jet_pt", "met"])
    " Did you mean 'Jet_pt'?"
    >>> nearest("x", ["Jet_pt", "met"])
    " Known: 'Jet_pt', 'met'."
    """
    by_lower_case = {known.lower(): known for known in names}
    if close := get_close_matches(name.lower(), by_lower_case, n=3):
        return f" Did you mean {' or '.join(repr(by_lower_case[match]) for match in close)}?"
    listed = [repr(known) for known in by_lower_case.values()]
    if not listed:
        return ""
    return f" Known: {', '.join(listed[:16])}{', …' if len(listed) > 16 else '.'}"


def require_known(name: str, known: Collection[str], message: str, at: KeyPath = ()) -> None:
    """If `name` is not among the `known` ones, raise the message followed by the nearest names."""
    if name not in known:
        raise InputError(message + nearest(name, known), at=at)
