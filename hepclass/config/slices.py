"""`Jet_pt[:4]` among the features or spectators: one variable for each of these objects."""

import re

from hepclass.errors import InputError

_MOST_OBJECTS = 1000
# Quoted text comes first, so that nothing inside it is taken for a slice or a bracket.
_TOKEN = re.compile(
    r"""`[^`]*`|"[^"]*"|'[^']*'"""
    r"|\[\s*(?P<start>-?\d+)?\s*(?P<colon>:)\s*(?P<stop>-?\d+)?\s*(?P<step>:\s*-?\d*\s*)?\]"
    r"|(?P<function>\w+\$)?\s*(?P<opens>\()|(?P<closes>\))"
)


def unsliced(text: str, name: str | None = None) -> dict[str, str]:
    """The name and expression for each object of a slice. Empty if there is no slice.

    >>> unsliced("Jet_pt[:2]")
    {'Jet_pt[0]': 'Jet_pt[0]', 'Jet_pt[1]': 'Jet_pt[1]'}
    >>> unsliced("Jet_eta[1:3] - Jet_eta[:2]", "gap")
    {'gap[1]': 'Jet_eta[1] - Jet_eta[0]', 'gap[2]': 'Jet_eta[2] - Jet_eta[1]'}
    """
    slices = _slices(text)
    if len({len(positions) for positions in slices.values()}) > 1:
        raise InputError(f"the slices in {text!r} must have equally many objects.")
    named = {}
    for positions in zip(*slices.values(), strict=True):
        own = text
        for (start, end), position in reversed(list(zip(slices, positions, strict=True))):
            own = f"{own[:start]}[{position}]{own[end:]}"
        named[f"{name}[{positions[0]}]" if name else own] = own
    return named


def _slices(text: str) -> dict[tuple[int, int], range]:
    """The positions that each slice stands for, by its place in the text."""
    slices, enclosing = {}, list[str | None]()
    for token in _TOKEN.finditer(text):
        if token["opens"]:
            enclosing.append(token["function"])
        elif token["closes"]:
            enclosing = enclosing[:-1]
        elif token["colon"]:
            for function in filter(lambda each: each not in (None, "Alt$"), enclosing):
                raise InputError(
                    f"a slice makes one variable for each object, so it cannot stand inside "
                    f"{function}. Write out the objects, as in Alt$(x[0], 0) + Alt$(x[1], 0)."
                )
            start, stop = int(token["start"] or 0), int(token["stop"] or 0)
            if token["step"] or not 0 <= start < stop <= start + _MOST_OBJECTS:
                raise InputError(
                    f"{token[0]} in {text!r} must give a fixed number of objects, from 1 to "
                    f"{_MOST_OBJECTS}, counted from the first: [:4] or [1:3]."
                )
            slices[token.span()] = range(start, stop)
    return slices
