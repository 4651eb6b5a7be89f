"""The `significance` section: regions, binning, systematics and toys."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hepclass.config.base import ExpressionText, FileName, OneOrMore, Settings, invalid_setting
from hepclass.config.systematics import Systematic


def _increasing(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("edges must be strictly increasing")
    return edges


def _with_usual_bins(given: Any) -> Any:
    names = [given] if isinstance(given, str) else given
    is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return dict.fromkeys(names, 20) if is_list else given


Boundaries = Annotated[list[float], AfterValidator(_increasing)]
Edges = Annotated[Boundaries, Field(min_length=2)]
Distributions = Annotated[
    dict[str, Annotated[int, Field(ge=1, le=200)] | Edges],
    BeforeValidator(
        _with_usual_bins, json_schema_input_type=dict[str, int | list[float]] | list[str] | str
    ),
]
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
    """Like `control`, but only shown, and not fitted."""
    observable: str | None = None
    """The spectator, `score` or `score_CLASS` to fit here."""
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
    """`each` adds a result for every signal sample or group."""
    discriminant: Literal["auto", "score"] = "auto"
    """Fit a layer on the score that knows the systematics, or the plain `score`."""
    cut: float | dict[str, float] | None = None
    """A fixed cut on the score, or one for each model by name."""
    figure_of_merit: Merit = "asimov"
    """What the chosen cut maximises. `asimov` and `z_bi` include the background's uncertainty."""
    b_reg: float = Field(default=10.0, ge=0)
    """The regulariser of the `ams` figure of merit."""
    punzi_sigma: float = Field(default=3.0, gt=0)
    """The significance that the `punzi` figure of merit aims at."""
    min_effective_events: float = Field(default=10.0, ge=0)
    """The least (Σw)²/Σw² of background after a chosen cut or in an automatic bin."""
    bin_signal_fraction: float = Field(default=0.05, ge=0.005, le=1)
    """The least share of a region's signal in an automatic bin."""
    bins: Edges | None = None
    """Edges for the signal regions, in place of automatic ones. Events outside are left out."""
    observable: str | None = None
    """A spectator to fit, within categories of the score; or `score_CLASS`."""
    score_categories: Annotated[int, Field(ge=1, le=20)] | Boundaries = 3
    """With `observable`: the most slices of the score in a signal region, or their edges."""
    categories: dict[FileName, Category] = {}
    """Regions that are fitted together. Default: one signal region."""
    distributions: Distributions = {}
    """Features, spectators or `score` to plot before and after the fit: a list, or each with its
    number of bins or its edges."""
    systematics: dict[FileName, Systematic] = {}
    """Nuisance parameters by name."""
    mc_statistics: Constraint = "poisson"
    """How the finite simulation constrains each bin's background."""
    smoothing: Literal["auto", "none"] = "auto"
    """Smooth variations within their noise. With `none`, Z can be too high."""
    pruning: Literal["auto", "none"] = "auto"
    """Leave out systematics that together cannot change Z or a limit by 0.5%."""
    candidates: Literal["random", "best", "all"] = "random"
    """Which of an event's rows counts. `best` has the highest score; `all` is right only for
    independent rows."""
    event_properties: OneOrMore[str] = []
    """Features that have one value in each signal of `signals: each`, but that collision events
    have too, such as a channel or an era."""
    checked_transfers: OneOrMore[str] = []
    """`from_data` backgrounds, such as fakes, whose weights you have shown to describe the signal
    region."""
    method: Literal["auto", "asymptotic"] = "auto"
    """Take Z and limits from exact sums or toys at low counts."""
    toys: int = Field(default=0, ge=0)
    """Background-only toys to run as a check on p."""
    inject: float | None = Field(default=None, ge=0)
    """Also analyse pseudo-data with a signal of this strength."""

    @property
    def categories_if_controlled(self) -> dict[str, Category]:
        """The categories if they let any collision data be seen while blind, and else none."""
        return self.categories if any(each.control for each in self.categories.values()) else {}

    @property
    def free_norms(self) -> dict[str, Systematic]:
        return {name: each for name, each in self.systematics.items() if each.norm == "free"}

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
