"""Recognising the event id, the weight and the object lists by the names of their columns."""

import re
from collections.abc import Mapping

from hepclass.data.bookkeeping import EVENT, RUN, plain_name, words_of
from hepclass.data.formats.base import Column
from hepclass.expressions.expression import quote

# Most complete first: a total weight already holds the generator's.
_EVENT_WEIGHTS = (
    "totalweight weighttotal finalweight fullweight weight eventweight evtweight evtwgt "
    "nominalweight weightnominal wgt wt w weights genweight mcweight mceventweight weightmc "
    "mceventweights generatorweight"
)
_KINEMATIC = re.compile(r"p[txyz]?|eta|phi|m|mass|e|energy|momentum")


def first_value(name: str, column: Column) -> str:
    """The expression for a column, or for the first item of a list."""
    return quote(name) + "[0]" * (column.kind == "list")


def _event_columns(columns: Mapping[str, Column]) -> dict[str, str]:
    """The plain names of the per-event columns. Delphes and EDM4hep store those as lists."""
    return {
        name: plain_name(name)
        for name, column in columns.items()
        if column.kind == "number" or (column.kind == "list" and "event" in words_of(name))
    }


def id_columns(columns: Mapping[str, Column], *, one_table: bool) -> list[str]:
    """The columns that may form the event id: run, luminosity block and event number."""
    plain = _event_columns(columns)
    if "Event.Number" in plain:
        plain["Event.Number"] = "event"
    found = [name for name, text in plain.items() if re.fullmatch(f"{RUN}|{EVENT}|u?id", text)]
    if one_table and not any(re.fullmatch(EVENT, plain[name]) for name in found):
        # ALICE's candidates point to their collision, by a number that restarts in each table.
        found += [
            name
            for name, text in plain.items()
            if re.fullmatch(r"index\w*colls?|index\w*collisions", text)
        ]
    return sorted(found, key=plain.__getitem__, reverse=True)  # The same order in any format.


def weight_columns(columns: Mapping[str, Column]) -> list[str]:
    """The columns that may be the event weight, the likeliest first. `W` is a mass."""
    order = _EVENT_WEIGHTS.split()
    plain = {name: text.removesuffix("nosys") for name, text in _event_columns(columns).items()}
    known = [name for name, text in plain.items() if text in order and name != "W"]
    return sorted(known, key=lambda name: order.index(plain[name]))


def is_variation(name: str) -> bool:
    words = words_of(name)
    return len(words) > 1 and words[-1] in ("up", "down")


def kinematic_first(lists: list[str]) -> list[str]:
    """Lists of momenta, angles and masses before the others.

    >>> kinematic_first(["Jet_area", "Jet_pt", "Muons.momentum.x"])
    ['Jet_pt', 'Muons.momentum.x', 'Jet_area']
    """

    def is_kinematic(name: str) -> bool:
        return bool(_KINEMATIC.fullmatch("".join(re.split(r"[_.:]", name)[1:2]).lower()))

    return sorted(lists, key=is_kinematic, reverse=True)


def multiplicities(lists: list[str], columns: Mapping[str, Column]) -> dict[str, str]:
    """The number of objects in each collection for which the file has no column of its own."""
    counts: dict[str, str] = {}
    for name in lists:
        collection, *member = re.split(r"[_.:]", name)
        counters = {f"n{collection}", f"{collection}_size", f"{collection}_n"}
        if member and counters.isdisjoint(columns):
            counts.setdefault(f"n{collection}", f"Length$({quote(name)})")
    return counts
