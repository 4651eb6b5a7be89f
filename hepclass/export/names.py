"""Users' names, made safe for C++, TMVA, file systems and spreadsheets."""

import re
from collections.abc import Iterable
from itertools import chain, count


def identifier(name: str) -> str:
    """A name of ASCII letters, digits and underscores that starts with a letter.

    >>> identifier("m(ll) [GeV]"), identifier("2nd-jet"), identifier("Δ")
    ('m_ll_GeV', 'x2nd_jet', 'x')
    """
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return plain if plain[:1].isalpha() else f"x{plain}"


def identifiers(names: Iterable[str], *, taken: Iterable[str] = ()) -> list[str]:
    """An identifier for each name, all different.

    >>> identifiers(["el.pt", "el_pt", "score"], taken=["score"])
    ['el_pt', 'el_pt_2', 'score_2']
    """
    used, chosen = set(taken), []
    for name in map(identifier, names):
        numbered = (f"{name}_{number}" for number in count(2))
        chosen.append(next(each for each in chain([name], numbered) if each not in used))
        used.add(chosen[-1])
    return chosen
