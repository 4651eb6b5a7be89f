"""The `significance.systematics` section."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hepclass.config.base import ExpressionText, OneOrMore, Settings
from hepclass.config.data import FriendOrTree

Combination = Literal["envelope", "rms", "hessian"]


class Variation(Settings):
    """How the simulation looks at one standard deviation of a systematic."""

    weight: ExpressionText | None = None
    """A factor on the nominal weight."""
    columns: dict[str, ExpressionText] = {}
    """Nominal column: the column, or an expression of nominal columns, to use in its place."""
    files: dict[str, OneOrMore[str]] | OneOrMore[str] | None = None
    """Files to read in place of the nominal ones: a list, or a list for each sample by name."""
    tree: str | None = None
    """The tree to read in place of the nominal one."""
    friends: OneOrMore[FriendOrTree] | None = None
    """Friends to read in place of the nominal ones."""

    @model_validator(mode="after")
    def _varies_something(self) -> Self:
        if self.weight is None and not (self.columns or self.reads_other_tables):
            raise ValueError("a variation needs `weight`, `columns`, `files`, `tree` or `friends`")
        return self

    @property
    def reads_other_tables(self) -> bool:
        return bool(self.files or self.tree or self.friends)


class Suffixes(Settings):
    """Every column that has a twin with this ending is replaced by it."""

    up: str | None = Field(default=None, min_length=1)
    """The ending at +1σ, such as `_jesUp`."""
    down: str | None = Field(default=None, min_length=1)
    """The ending at −1σ."""

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if not (self.up or self.down):
            raise ValueError("`suffix` needs `up`, `down` or both")
        if self.up == self.down:
            raise ValueError(
                f"`up` and `down` are both {self.up!r}. Correct one of them. If the files have "
                "only this side, leave the other out: it is then mirrored"
            )
        return self


class Asymmetric(Settings):
    """Relative changes of a yield, with their signs: {up: 0.10, down: -0.05}."""

    up: float
    """The change at +1σ."""
    down: float
    """The change at −1σ; usually negative."""


def _number_or_free(norm: object) -> object:
    if isinstance(norm, str) and norm != "free":
        try:
            float(norm)
        except ValueError:
            raise ValueError(
                f"{norm!r} is not allowed here. Write `free` for a factor that the fit sets, 0.10 "
                "for 10%, or {up: 0.10, down: -0.05}"
            ) from None
    return norm


def _relative_changes(norm: object) -> object:
    if isinstance(norm, dict):
        if not norm or norm.keys() & Asymmetric.model_fields.keys():
            raise ValueError("write both `up` and `down`, or a number for each of some samples")
        return {pattern: _relative_changes(each) for pattern, each in norm.items()}
    changes = (norm.up, norm.down) if isinstance(norm, Asymmetric) else (norm,)
    if any(isinstance(change, float) and change <= -1 for change in changes):
        raise ValueError("a relative change must be above -1: write 10% as 0.10")
    if isinstance(norm, Asymmetric) and 0 < min(norm.up, norm.down) <= 1 < max(norm.up, norm.down):
        raise ValueError(
            "`up` and `down` are relative changes, not factors: write "
            f"{{up: {norm.up - 1:.6g}, down: {norm.down - 1:.6g}}}"
        )
    if isinstance(norm, float) and norm >= 1:
        factor = f"Combine's lnN {norm:g} as {norm - 1:.6g}, " * (1 < norm < 2)
        raise ValueError(
            f"`norm` is a fraction below 1: write {factor}10% as 0.10, "
            "and a factor of two as {up: 1.0, down: -0.5}"
        )
    return norm


_Norm = Annotated[
    float | Asymmetric | Literal["free"] | dict[str, float | Asymmetric],
    Field(union_mode="left_to_right"),
    BeforeValidator(_number_or_free),
    AfterValidator(_relative_changes),
]


class Systematic(Settings):
    """One nuisance parameter, fully correlated between its samples and categories."""

    samples: OneOrMore[str] | None = None
    """Names, groups or globs; by default all simulation. A `from_data` sample is touched when
    it or its group is named."""
    categories: Annotated[OneOrMore[str], Field(min_length=1)] | None = None
    """Names or globs of the categories that it acts in; by default all."""
    norm: _Norm | None = None
    """The yield's relative uncertainty (0.10 for 10%), or one by sample, group or glob, or
    `free`."""
    up: Variation | None = None
    """The variation at +1σ. A single side is mirrored."""
    down: Variation | None = None
    """The variation at −1σ."""
    suffix: Suffixes | None = None
    """The endings of varied columns. They follow a column's name, or replace its `_nom`,
    `_nominal` or `_NOSYS`."""
    weights: Annotated[OneOrMore[ExpressionText], Field(min_length=1)] | None = None
    """Factors on the nominal weight, to `combine`: expressions, or a list column such as
    `LHEScaleWeight[0,1,3,5,7,8]`, `LHEPdfWeight[:]` or `LHEPdfWeight[1:101] / LHEPdfWeight[0]`."""
    combine: Combination | None = None
    """In each bin: the `envelope` of the `weights`, or the root of the mean (`rms`) or the sum
    (`hessian`) of their squared changes."""
    shape_only: bool = False
    """Scale each varied process back to its nominal yield in the fitted regions."""
    split: OneOrMore[Literal["process", "category"]] = []
    """An independent parameter for each `process`, each `category`, or both."""
    group: str | None = None
    """A heading under which the error on μ is broken down, such as `theory`."""
    optimise: bool | None = None
    """Whether the discriminant is optimised against it. Default: yes, except for `weights` and
    independent samples."""

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        for is_wrong, message in (
            (bool(self.weights) != bool(self.combine), "`weights` and `combine` need each other"),
            (
                self.norm is None and not self.has_shape,
                "a systematic needs `norm`, `up` and `down`, `suffix` or `weights`",
            ),
            (
                self.weights and (self.up or self.down or self.suffix),
                "`weights` takes no `up`, `down` or `suffix`",
            ),
            (self.norm == "free" and self.has_shape, "a free normalisation takes no variation"),
            (self.norm == "free" and not self.samples, "a free normalisation needs `samples`"),
            (self.shape_only and not self.has_shape, "`shape_only` needs a variation"),
        ):
            if is_wrong:
                raise ValueError(message)
        return self

    @property
    def sides(self) -> dict[str, Variation]:
        """`up` and `down`, as far as they are given."""
        return {name: each for name, each in (("up", self.up), ("down", self.down)) if each}

    @property
    def has_shape(self) -> bool:
        return bool(self.sides or self.suffix or self.weights)
