"""The `explain:` section: options of `hepclass explain`."""

from pydantic import Field

from hepclass.config.base import FractionUpToOne, Settings


class ExplainSettings(Settings):
    """Which events get SHAP values, and what is shown of them."""

    in_run: bool = False
    """Whether `run` explains the models too."""
    events: int | None = Field(default=None, ge=100)
    """Test events to explain. Default: 5,000, or fewer for a slow model."""
    references: int | None = Field(default=None, ge=2, le=4096)
    """Reference events for sampled values. Default: 32, or fewer for a slow model."""
    group_correlation: FractionUpToOne = 0.8
    """Features with this rank correlation are also ranked as a group."""
    plotted_features: int = Field(default=15, ge=1, le=60)
    """How many features the ranking and the beeswarm show."""
    dependence_plots: int = Field(default=6, ge=0, le=500)
    """How many features get a dependence plot."""
