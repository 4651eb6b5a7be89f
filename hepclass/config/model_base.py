"""The settings that every model has."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import Field

from hepclass.config.base import OneOrMore, Settings
from hepclass.config.search import ChosenOn, SearchSettings
from hepclass.errors import InputError, nearest


class CommonSettings(Settings):
    """The settings that every model has."""

    features: Annotated[OneOrMore[str], Field(min_length=1)] | None = None
    """Names or globs of the features that this model uses. Default: all."""
    categorical: OneOrMore[str] = []
    """Features whose values are labels with no order. Each value becomes its own input."""
    negative_weights: Literal["signed", "abs", "drop"] = "signed"
    """Train on negative weights with their sign, with their magnitude, or not at all."""
    decorrelate: str | None = None
    """A spectator in which the background efficiency is made flat at every cut."""
    search: SearchSettings | None = None
    """Settings to choose by a search, without looking at a fold's test events."""
    chosen_on: ChosenOn | None = None
    """Written by `cv`: the events on which these settings were chosen."""


def matching(
    patterns: Sequence[str], names: Sequence[str], *, setting: str = "", at: tuple[str, ...] = ()
) -> list[str]:
    """The features that a setting's names or globs stand for, in the features' own order.

    >>> matching(["b*", "a"], ["a", "b1", "c", "b2"], setting="features")
    ['a', 'b1', 'b2']
    """
    found: set[str] = set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        if not matches:
            message = f"{pattern!r} is not among the features.{nearest(pattern, names)}"
            raise InputError(f"{setting}: {message}" if setting else message, at=at)
        found.update(matches)
    return [name for name in names if name in found]
