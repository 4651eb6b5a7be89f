"""The `explain:` section: options of `hepclass explain`."""

from pydantic import Field

from hepclass.config.base import FractionUpToOne, Settings


class ExplainSettings(Settings):
    """Which events get SHAP values, and what is shown of them."""

    in_run: bool = False
    """Whether `run` explains the models too. If not, it shows a stored result that is current."""
    events: int | None = Field(default=None, ge=100)
    """About how many test events to explain. Default: 5,000, or fewer for a slow model."""
    references: int | None = Field(default=None, ge=2, le=4096)
    """For values that are sampled: how many events stand in for unknown features. More give a
    smaller sampling error. Default: 32, or fewer for a slow model."""
    group_correlation: FractionUpToOne = 0.8
    """Features whose rank correlations are all at least this large are also ranked as a group."""
    plotted_features: int = Field(default=15, ge=1, le=60)
    """How many features the ranking and the beeswarm show. The tables have all of them."""
    dependence_plots: int = Field(default=6, ge=0, le=500)
    """How many features get a dependence plot, the most important first."""
