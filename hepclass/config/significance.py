"""The `significance` section: regions, binning, systematics and toys."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hepclass.config.base import ExpressionText, FileName, OneOrMore, Settings, invalid_setting


def _increasing(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("edges must be strictly increasing")
    return edges


def _relative_changes(norm: object) -> object:
    changes = (norm.up, norm.down) if isinstance(norm, Asymmetric) else (norm,)
    if any(isinstance(change, float) and change <= -1 for change in changes):
        raise ValueError("a relative change must be above -1: write 10% as 0.10")
    if isinstance(norm, Asymmetric) and 0 < min(norm.up, norm.down) <= 1 < max(norm.up, norm.down):
        raise ValueError(
            "`up` and `down` are relative changes, not factors: write "
            f"{{up: {norm.up - 1:.6g}, down: {norm.down - 1:.6g}}}"
        )
    return norm


Boundaries = Annotated[list[float], AfterValidator(_increasing)]
Edges = Annotated[Boundaries, Field(min_length=2)]
Merit = Literal[
    "asimov", "asimov_stat", "z_bi", "q", "ams", "punzi", "s_over_sqrt_b", "s_over_sqrt_s_plus_b"
]
Constraint = Literal["poisson", "gaussian", "none"]


class Variation(Settings):
    """How the simulation looks at one standard deviation of a systematic."""

    weight: ExpressionText | None = None
    """A factor on the nominal weight."""
    columns: dict[str, str] = {}
    """Nominal column: the column to read in its place."""
    files: dict[str, OneOrMore[str]] | OneOrMore[str] | None = None
    """Files to read in place of the nominal ones: a list, or a list for each sample by name."""
    tree: str | None = None
    """The tree to read in place of the nominal one."""

    @model_validator(mode="after")
    def _varies_something(self) -> Self:
        if self.weight is None and not (self.columns or self.files or self.tree):
            raise ValueError("a variation needs `weight`, `columns`, `files` or `tree`")
        return self


class Asymmetric(Settings):
    """Relative changes of a yield, with their signs: {up: 0.10, down: -0.05}."""

    up: float
    """The change at +1 standard deviation."""
    down: float
    """The change at −1 standard deviation; usually negative."""


class Systematic(Settings):
    """One nuisance parameter, fully correlated between its samples and all categories."""

    samples: OneOrMore[str] | None = None
    """Names, groups or globs; by default all simulation. A `from_data` sample is touched when
    it or its group is named."""
    norm: Annotated[
        float | Asymmetric | Literal["free"] | None, AfterValidator(_relative_changes)
    ] = None
    """The relative uncertainty of the yield (0.10 for 10%), or `free` to let the fit set it."""
    up: Variation | None = None
    """The variation at +1 standard deviation. If only one side is given, it is mirrored."""
    down: Variation | None = None
    """The variation at −1 standard deviation."""

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        if self.norm is None and not self.has_shape:
            raise ValueError("a systematic needs `norm`, or `up` and `down`")
        if self.norm == "free" and self.has_shape:
            raise ValueError("a free normalisation takes no `up` or `down`")
        if self.norm == "free" and not self.samples:
            raise ValueError("a free normalisation needs `samples`")
        if isinstance(self.norm, float) and self.norm >= 1:
            raise ValueError(
                "`norm` is a fraction below 1: write 10% as 0.10, "
                "and a factor of two as {up: 1.0, down: -0.5}"
            )
        return self

    @property
    def has_shape(self) -> bool:
        return self.up is not None or self.down is not None


class Category(Settings):
    """A region of the fit. An event counts in one only: signal regions first, in their order."""

    selection: OneOrMore[ExpressionText] = Field(min_length=1)
    """One expression, or several that must all hold, of columns, features, spectators, `score`."""
    control: bool = False
    """Collision data here are not blind. It is one bin unless it sets `observable` or `bins`."""
    observable: str | None = None
    """The spectator to fit here, or `score`, in place of the common `observable`."""
    bins: Edges | None = None
    """Bin edges here, in place of the common ones."""


class SignificanceSettings(Settings):
    """The counting experiment and the binned likelihood fit."""

    signals: Literal["sum", "each"] = "sum"
    """`each` adds a result for every signal sample or group on its own, as in a mass scan."""
    cut: float | dict[str, float] | None = None
    """Count events with score ≥ this, or a cut for each model by name, instead of choosing one."""
    figure_of_merit: Merit = "asimov"
    """What the chosen cut maximises. `asimov` and `z_bi` include the background's uncertainty."""
    b_reg: float = Field(default=10.0, ge=0)
    """The regulariser of the `ams` figure of merit."""
    punzi_sigma: float = Field(default=3.0, gt=0)
    """The significance that the `punzi` figure of merit aims at."""
    min_effective_events: float = Field(default=10.0, ge=0)
    """The least (Σw)²/Σw² of background that a chosen cut or an automatic bin may have.
    A bin also needs three times as much of signal, or a third of what the whole signal has."""
    bin_signal_fraction: float = Field(default=0.05, ge=0.005, le=1)
    """The least share of a region's signal in an automatic bin."""
    bins: Edges | None = None
    """Edges for the signal regions, in place of automatic ones. Events outside are left out."""
    observable: str | None = None
    """A spectator to fit in place of the score, within categories of the score."""
    score_categories: Annotated[int, Field(ge=1, le=20)] | Boundaries = 3
    """With `observable`, the slices of score for each signal region whose selection does not use
    the score: at most this many of equal signal, or the scores that separate them."""
    categories: dict[FileName, Category] = {}
    """Regions that are fitted together. By default all selected events form one signal region."""
    systematics: dict[FileName, Systematic] = {}
    """Nuisance parameters by name."""
    mc_statistics: Constraint = "poisson"
    """How the finite simulation constrains each bin's background."""
    smoothing: Literal["auto", "none"] = "auto"
    """`auto` smooths each variation as far as its statistical error calls for. With `none`, noise
    in a variation can make Z too high."""
    candidates: Literal["random", "best", "all"] = "random"
    """Which of an event's rows counts: one picked by a hash of its id, or the one with the highest
    score. `all` counts every row, which is right only if they are independent."""
    event_properties: OneOrMore[str] = []
    """Features that have one value in each signal of `signals: each`, but that collision events
    have too, such as a channel or an era."""
    checked_transfers: OneOrMore[str] = []
    """`from_data` backgrounds from another region, such as fakes, whose weights you have shown to
    describe the signal region. Their features may then depend on what sets that region apart."""
    method: Literal["auto", "asymptotic"] = "auto"
    """`auto` takes Z and limits from exact sums or toys when counts are low."""
    toys: int = Field(default=0, ge=0)
    """Background-only pseudo-experiments to run as a check on p. `--toys` overrides it."""

    @property
    def categories_if_controlled(self) -> dict[str, Category]:
        """The categories if they let any collision data be seen while blind, and else none."""
        return self.categories if any(each.control for each in self.categories.values()) else {}

    @model_validator(mode="after")
    def _mu_is_reserved(self) -> Self:
        if "mu" in self.systematics:
            raise invalid_setting(
                "'mu' names the signal strength: choose another name.", "systematics", "mu"
            )
        return self

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        observable = self.observable or any(each.observable for each in self.categories.values())
        for name, needs, used in (
            ("b_reg", "`figure_of_merit: ams`", self.figure_of_merit == "ams"),
            ("punzi_sigma", "`figure_of_merit: punzi`", self.figure_of_merit == "punzi"),
            ("score_categories", "`observable`", observable),
        ):
            if not used and getattr(self, name) != type(self).model_fields[name].default:
                raise invalid_setting(f"`{name}` has no effect without {needs}.", name)
        return self
