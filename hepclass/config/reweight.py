"""The `reweight` section: weights that make a simulation match control data."""

from typing import Annotated, Any, Self, TypeAlias

from pydantic import Discriminator, Field, Tag, model_validator

from hepclass.config.base import ExpressionText, OneOrMore, Settings, invalid_setting
from hepclass.config.data import FileSettings
from hepclass.config.models import TrainedSettings


class ControlSample(FileSettings):
    """Files that only `reweight` reads. The common selection and weight do not apply to them."""

    files: Annotated[OneOrMore[str], Field(min_length=1)]
    """As for a sample."""
    selection: OneOrMore[ExpressionText] = []
    """Its cuts."""
    weight: ExpressionText | None = None
    """Its whole weight, such as an sWeight."""
    define: dict[str, ExpressionText] = {}
    """Aliases that add to or replace the common ones."""


def _form(given: Any) -> str:
    return "section" if isinstance(given, dict | ControlSample) else "names"


_Samples: TypeAlias = Annotated[
    Annotated[OneOrMore[str], Field(min_length=1), Tag("names")]
    | Annotated[ControlSample, Tag("section")],
    Discriminator(_form),
]


class ReweightSettings(Settings):
    """What to match to what, and in which variables."""

    target: _Samples | None = None
    """Samples or groups to match, or a section with `files`. Default: the collision data of the
    control categories, or else the `from_data` samples."""
    simulation: _Samples | None = None
    """Samples or groups to reweight, or a section with `files`. Default: the simulation that has
    the target's role, or else all; against collision data, the backgrounds."""
    subtract: OneOrMore[str] | None = None
    """Samples or groups to take off the target. Default: for collision data, other backgrounds."""
    apply_to: OneOrMore[str] = []
    """Further samples or groups that get the weights."""
    variables: OneOrMore[ExpressionText | dict[str, ExpressionText]] = []
    """Features or spectators, their globs, columns, or `name: expression`. Default: features."""
    categories: OneOrMore[str] = []
    """The control categories to compare in. Default: for collision data, all of them."""
    selection: OneOrMore[ExpressionText] = []
    """Further cuts on the events that are compared."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] = "reweight"
    """The column that holds the weights."""
    folds: Annotated[int, Field(ge=2, le=20)] = 3
    """Each event's weight is learnt on the other folds."""
    model: Annotated[TrainedSettings, Field(discriminator="type")] | None = None
    """The classifier, as under `models`. Default: a small network."""

    @model_validator(mode="after")
    def _model_gives_a_ratio(self) -> Self:
        for key in ("decorrelate", "per_bin", "search", "features"):
            if getattr(self.model, key, None):
                raise invalid_setting(f"`{key}` is not for a reweighting model.", "model", key)
        return self
