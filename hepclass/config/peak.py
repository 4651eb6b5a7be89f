"""The `peak` section: a peak over a smooth background, which the data's sidebands show."""

import re
from typing import Literal, NamedTuple, cast

ShapeName = Literal["gaussian", "crystal_ball", "double_crystal_ball", "voigtian"]
Family = Literal["exponential", "power_law", "polynomial"]

_FUNCTION = re.compile(r"(exponential|power_law|polynomial)[ _:]*(\d)?")


class BackgroundChoice(NamedTuple):
    """None leaves the family or the order to the data."""

    family: Family | None = None
    order: int | None = None


def background_choice(text: str) -> BackgroundChoice:
    """
    >>> [tuple(background_choice(text)) for text in ("exponential", "polynomial", "polynomial 2")]
    [('exponential', 1), ('polynomial', None), ('polynomial', 2)]
    """
    if text == "auto":
        return BackgroundChoice()
    if not (found := _FUNCTION.fullmatch(text)):
        raise ValueError(
            f"{text!r} is no background function: write auto, exponential, power_law, "
            "or a polynomial with its order, such as polynomial2"
        )
    usual = None if found[1] == "polynomial" else 1
    return BackgroundChoice(cast(Family, found[1]), int(found[2]) if found[2] else usual)
