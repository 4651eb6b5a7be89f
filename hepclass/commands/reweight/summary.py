"""The content of `reweight/summary.json`."""

from hepclass.engine.summary import Result, Summary


class Agreement(Result):
    """Kolmogorov–Smirnov distances to the target, as means over the folds' held-out events."""

    before: float
    after: float
    noise: float
    """What a perfect reweighting would show with this many events."""
    p: float
    all_before: float
    all_after: float
    """With all folds together. That is optimistic: the weights know the target's noise."""


class Correlation(Result):
    """The largest difference from the target in a pair's rank correlation."""

    before: float
    after: float


class WeightedSample(Result):
    """A sample's selected events, and the friend files with their weights."""

    events: int
    sum_weights: float
    sum_weights_after: float
    effective_before: float
    effective_after: float
    largest_weight: float
    outside: float
    """The share of its yield that is beyond the compared simulation in some variable."""
    friends: str
    """A glob, relative to the output folder."""


class ReweightSummary(Summary):
    name: str
    simulation: list[str]
    target: list[str]
    subtracted: list[str]
    categories: list[str]
    folds: int
    effective_simulation: float
    effective_target: float
    variables: dict[str, Agreement]
    correlation: Correlation | None
    samples: dict[str, WeightedSample]
    output: str
    """The output folder, relative to `data.dir`."""
    model: str
