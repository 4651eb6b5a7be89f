"""The `significance` section: regions, binning, systematics and toys."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hepclass.config.base import ExpressionText, FileName, OneOrMore, Settings, invalid_setting
from hepclass.config.systematics import Systematic


def _increasing(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("edges must be strictly increasing")
    return edges


Boundaries = Annotated[list[float], AfterValidator(_increasing)]
Edges = Annotated[Boundaries, Field(min_length=2)]
Merit = Literal[
    "asimov", "asimov_stat", "z_bi", "q", "ams", "punzi", "s_over_sqrt_b", "s_over_sqrt_s_plus_b"
]
Constraint = Literal["poisson", "gaussian", "none"]


class Category(Settings):
    """A region of the fit. An event counts in one only: signal regions first, in their order."""

    selection: OneOrMore[ExpressionText] = Field(min_length=1)
    """Expressions that must all hold, of columns, variables, `score` and `score_CLASS`."""
    control: bool = False
    """Collision data here are not blind. It is one bin unless it sets `observable` or `bins`."""
    validation: bool = False
    """Like `control`, but the region is only shown, before and after the fit, and not fitted."""
    observable: str | None = None
    """The spectator, `score` or `score_CLASS` to fit here, in place of the common `observable`."""
    bins: Edges | None = None
    """Bin edges here, in place of the common ones."""

    @model_validator(mode="before")
    @classmethod
    def _validation_is_visible(cls, given: Any) -> Any:
        shown = isinstance(given, dict) and given.get("validation") is True
        return {"control": True} | given if shown else given

    @model_validator(mode="after")
    def _validation_is_not_blind(self) -> Self:
        if self.validation and not self.control:
            raise ValueError("a validation region is never blind: write `validation: true` alone")
        return self


class SignificanceSettings(Settings):
    """The counting experiment and the binned likelihood fit."""

    signals: Literal["sum", "each"] = "sum"
    """`each` adds a result for every signal sample or group on its own. See also `parameters`."""
    discriminant: Literal["auto", "score"] = "auto"
    """What the signal regions are binned in. `auto` learns a layer on top of the score, and bins,
    that give the smallest error with the declared systematics."""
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
    """A spectator to fit, within categories of the score; or `score_CLASS`."""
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
    pruning: Literal["auto", "none"] = "auto"
    """`auto` leaves out systematics that together cannot change Z or a limit by 0.5%."""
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
    inject: float | None = Field(default=None, ge=0)
    """Also analyse pseudo-data with a signal of this strength. `--inject` overrides it."""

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
