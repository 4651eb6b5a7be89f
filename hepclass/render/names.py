"""File names for plots, tables and workspaces whose names come from users."""

import re
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256

_LONGEST = 100


def file_stems(names: Iterable[str]) -> list[str]:
    """A safe file name, without suffix, for each name. All differ, even if case is ignored.

    A label "MODEL, SIGNAL" becomes MODEL@SIGNAL. A name that had to be changed gets = and a
    checksum. The names of models cannot contain @ or =.

    >>> file_stems(["bdt_X300", "bdt, X300", "m_{4l}", "roc", "ROC"])
    ['bdt_X300', 'bdt@X300', 'm_4l=9d65f86f', 'roc=48c0cada', 'ROC=f75ffa09']
    """
    names = list(names)
    spellings = Counter(name.lower() for name in set(names))
    stems, seen = [], Counter[str]()
    for name in names:
        stem = "@".join(map(_safe, name.split(", ")))[:_LONGEST]
        if stem.replace("@", ", ") != name or spellings[name.lower()] > 1:
            stem += "=" + sha256(ascii(name).encode()).hexdigest()[:8]
        seen[name] += 1
        stems.append(stem if seen[name] == 1 else f"{stem}={seen[name]}")
    return stems


def _safe(name: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]*", name):
        return name
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", name).strip("._+-") or "unnamed"
