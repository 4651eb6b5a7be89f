"""Lists of names in tables, notes and warnings."""

from collections.abc import Iterable, Mapping


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first few names, and how many more there are.

    >>> listed("abcd", 2)
    'a, b and 2 more'
    """
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def by_reason(left_out: Mapping[str, str]) -> dict[str, list[str]]:
    """Group names by the reason why they were left out."""
    names: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names.setdefault(reason, []).append(name)
    return names
