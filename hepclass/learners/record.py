"""What a fit reports about itself. Summaries hold these, so nothing heavy is imported."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from hepclass.engine.summary import Result

Policy: TypeAlias = Literal["signed", "abs", "drop", "resampled"]
Unit: TypeAlias = Literal["trees", "epochs"]


class LossCurve(Result):
    """The weighted mean loss as training went on."""

    name: str
    """The learner, or the member of a blend."""
    unit: Unit
    iterations: list[int]
    train: list[float]
    validation: list[float]
    """Empty when there were too few validation events."""
    kept: int
    """The iteration that the model keeps."""


class SetSize(Result):
    """The AUC with only the best features, and what that loses against all of them."""

    features: int
    auc: float
    auc_error: float
    lost: float
    lost_error: float


class FeatureChoice(Result):
    """What `keep_features` did in one fold: it kept the first `kept` of the ranking."""

    ranking: list[str]
    kept: int
    curve: list[SetSize]
    """Empty when there were too few validation events."""
    bin: str = ""


class FitRecord(Result):
    """Each learner fills in what it has."""

    notes: list[str] = []
    """What the user should know of how the model was trained."""
    negative_weights: Policy | None = None
    """What was done with negative weights; None if there were none."""
    refitted: bool = False
    """Whether the model also trained on the validation events."""
    classes: list[str] = []
    """The order of the class scores; empty unless the model is multiclass."""
    curves: list[LossCurve] = []
    gain: dict[str, float] = {}
    """Each feature's share of the trees' total gain."""
    coefficients: dict[str, float] = {}
    """A linear model's coefficients, on its scaled inputs."""
    out_of_bag_auc: float | None = None
    cuts: list[str] = []
    """A single tree, with one line of cuts for each leaf."""
    blend_weights: dict[str, float] = {}
    """Each member's share in a blend."""
    feature_choices: list[FeatureChoice] = []
    """With `keep_features`: one, or one for each bin."""


def gain_shares(names: Sequence[str], gains: Sequence[float]) -> dict[str, float]:
    total = sum(gains) or 1.0
    return {name: gain / total for name, gain in zip(names, gains, strict=True)}
