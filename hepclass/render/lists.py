"""Lists of names in tables, notes and warnings."""

from collections.abc import Iterable, Mapping

from hepclass.arrays import group_by_key


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first few names, and how many more there are.

    >>> listed("abcd", 2)
    'a, b and 2 more'
    """
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def by_reason(left_out: Mapping[str, str]) -> dict[str, list[str]]:
    """Group names by the reason why they were left out."""
    return group_by_key((reason, name) for name, reason in left_out.items())


def merged_by_text(texts: Mapping[str, Iterable[str]]) -> list[str]:
    """Each text once, after the names of its owners unless all of them have it.

    >>> merged_by_text({"a": ["x", "y"], "b": ["x", "y"], "c": ["x"]})
    ['x', 'a, b: y']
    """
    owners = group_by_key((text, name) for name, own in texts.items() for text in own)
    return [
        text if len(names) == len(texts) else f"{listed(names, 6)}: {text}"
        for text, names in owners.items()
    ]
