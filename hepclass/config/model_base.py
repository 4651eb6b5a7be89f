"""The settings that every model has."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import ConfigDict, Discriminator, Field, Tag, field_validator

from hepclass.config.base import BinEdges, OneOrMore, Settings
from hepclass.config.search import ChosenOn, SearchSettings
from hepclass.config.slices import unsliced
from hepclass.errors import InputError, nearest


class DecorrelateSettings(Settings):
    """Spectators in which one class's efficiency is made flat, at every cut."""

    model_config = ConfigDict(serialize_by_alias=True)

    variables: Annotated[OneOrMore[str], Field(min_length=1, max_length=3)]
    """One to three spectators."""
    role: Literal["signal", "background"] = Field(default="background", alias="class")
    """The class whose efficiency is flat."""

    @classmethod
    def of(cls, given: "str | DecorrelateSettings") -> "DecorrelateSettings":
        return cls(variables=[given]) if isinstance(given, str) else given

    @field_validator("variables")
    @classmethod
    def _distinct(cls, variables: list[str]) -> list[str]:
        if len(set(variables)) < len(variables):
            raise ValueError("name each variable once")
        return variables


_Decorrelate: TypeAlias = Annotated[
    Annotated[str, Tag("name")] | Annotated[DecorrelateSettings, Tag("section")],
    Discriminator(lambda given: "name" if isinstance(given, str | int | float) else "section"),
]


class Bins(NamedTuple):
    """The intervals of `per_bin`."""

    variable: str
    edges: list[float]

    @property
    def labels(self) -> list[str]:
        return [f"{low:.8g} ≤ {self.variable} < {high:.8g}" for low, high in pairwise(self.edges)]


class CommonSettings(Settings):
    """The settings that every model has."""

    features: Annotated[OneOrMore[str], Field(min_length=1)] | None = None
    """Names or globs of the features that this model uses. Default: all."""
    keep_features: int | Literal["auto"] | None = None
    """Each fold keeps only this many of them. `auto` keeps as many as help."""
    categorical: OneOrMore[str] = []
    """Features whose values are labels. Each value, up to 256, becomes an input."""
    negative_weights: Literal["signed", "abs", "drop"] = "signed"
    """How negative weights enter the training."""
    decorrelate: _Decorrelate | None = None
    """Spectators in which the background's efficiency is made flat, or a section."""
    per_bin: dict[str, BinEdges] | None = None
    """A model for each bin of a feature or spectator, as in `{pt: [1, 4, 8]}`."""
    search: SearchSettings | None = None
    """Lists or ranges of settings to choose from."""
    chosen_on: ChosenOn | None = None
    """Written by `cv`: the events on which these settings were chosen."""

    @field_validator(
        "decorrelate",
        mode="before",
        json_schema_input_type=str | list[str] | DecorrelateSettings | None,
    )
    @classmethod
    def _list_of_variables(cls, given: Any) -> Any:
        return {"variables": given} if isinstance(given, list) else given

    @field_validator("keep_features", mode="before")
    @classmethod
    def _count_or_auto(cls, given: Any) -> Any:
        if given not in (None, "auto") and not (type(given) is int and given > 0):
            raise ValueError(
                "give a number of features from 1, or auto. To name them, use features"
            )
        return given

    @field_validator("per_bin")
    @classmethod
    def _one_variable(cls, given: dict[str, list[float]] | None) -> Any:
        if given is not None and len(given) != 1:
            raise ValueError("give one variable with its bin edges, as in {pt: [1, 4, 8]}")
        return given

    @property
    def flat(self) -> DecorrelateSettings | None:
        """`decorrelate` as a section."""
        return DecorrelateSettings.of(self.decorrelate) if self.decorrelate else None

    @property
    def bins(self) -> Bins | None:
        return Bins(*next(iter(self.per_bin.items()))) if self.per_bin else None

    @property
    def spectators(self) -> list[str]:
        """What the score needs beside the features. Each bin is decorrelated on its own."""
        return [*self.flat.variables, *(self.per_bin or ())] if self.flat else []


def matching(
    patterns: Sequence[str], names: Sequence[str], *, setting: str = "", at: tuple[str, ...] = ()
) -> list[str]:
    """The features that a setting's names, globs or slices stand for, in the features' own order.

    >>> matching(["b*", "a"], ["a", "b1", "c", "b2"], setting="features")
    ['a', 'b1', 'b2']
    """
    found: set[str] = set()
    for pattern in (one for p in patterns for one in ([] if p in names else unsliced(p)) or [p]):
        matches = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        if not matches:
            message = f"{pattern!r} is not among the features.{nearest(pattern, names)}"
            raise InputError(f"{setting}: {message}" if setting else message, at=at)
        found.update(matches)
    return [name for name in names if name in found]
