"""The `models` section: every model type, chosen by its `type`."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hepclass.config.base import ExpressionText, FileName
from hepclass.config.model_base import CommonSettings
from hepclass.config.smooth_models import (
    FisherSettings,
    KnnSettings,
    LinearSettings,
    LogisticSettings,
    MlpSettings,
    SvmSettings,
)
from hepclass.config.tree_models import (
    AdaBoostSettings,
    BaggingSettings,
    GradientBoostingSettings,
    RandomForestSettings,
    TreeSettings,
    XGBoostSettings,
)
from hepclass.errors import nearest


class AutoSettings(CommonSettings):
    """Boosted trees and a network, set up for the sample and blended."""

    type: Literal["auto"] = "auto"
    effort: Literal["fast", "default", "thorough"] = "default"
    """How much training time to spend."""


class ColumnSettings(CommonSettings):
    """A score that is already in the files. It is evaluated like a trained model's."""

    type: Literal["column"] = "column"
    score: ExpressionText
    """The column or expression; higher values must be more signal-like."""

    @model_validator(mode="after")
    def _nothing_is_trained(self) -> Self:
        for name, field in CommonSettings.model_fields.items():
            if getattr(self, name) != field.default:
                raise ValueError(f"a column model is not trained, so {name} has no meaning")
        return self


Member: TypeAlias = (
    AutoSettings
    | XGBoostSettings
    | FisherSettings
    | LogisticSettings
    | LinearSettings
    | MlpSettings
    | SvmSettings
    | KnnSettings
    | TreeSettings
    | BaggingSettings
    | RandomForestSettings
    | AdaBoostSettings
    | GradientBoostingSettings
)
_Tagged: TypeAlias = Annotated[Member, Field(discriminator="type")]
_GivenMembers: TypeAlias = list[str | _Tagged] | dict[str, str | _Tagged]


def _default_members() -> dict[str, Member]:
    return {"xgboost": XGBoostSettings(), "mlp": MlpSettings()}


class BlendSettings(CommonSettings):
    """Models combined with weights fitted on validation events."""

    type: Literal["blend"] = "blend"
    members: dict[str, _Tagged] = Field(default_factory=_default_members, min_length=2)
    """Named models, or a list of models or of other models' names. Default: xgboost and mlp."""

    @field_validator("members", mode="before", json_schema_input_type=_GivenMembers)
    @classmethod
    def _name_listed_members(cls, members: Any) -> Any:
        return _named(members) if isinstance(members, list) else members

    @model_validator(mode="after")
    def _members_are_plain(self) -> Self:
        for name, member in self.members.items():
            if member.decorrelate or member.per_bin or member.search or member.keep_features:
                raise ValueError(
                    f"member {name!r}: put decorrelate, per_bin, keep_features and search on the "
                    "blend itself"
                )
        return self


def _named(members: list[Any]) -> dict[str, Any]:
    """Listed members, named after their types."""
    named: dict[str, Any] = {}
    for position, member in enumerate(members, start=1):
        name = str(member.get("type")) if isinstance(member, dict) else str(member)
        named[f"{name}_{position}" if name in named else name] = member
    return named


def _copy_named_members(models: Any) -> Any:
    """Replace the names in a blend's members by the settings of the models with those names."""
    if not isinstance(models, dict):
        return models

    def settings_of(member: Any) -> Any:
        if not isinstance(member, str | int | float):
            return member
        if (name := str(member)) not in models:
            raise ValueError(f"a blend's member {name!r} is not a model.{nearest(name, models)}")
        return models[name]

    def filled(model: Any) -> Any:
        members = model.get("members") if isinstance(model, dict) else None
        if isinstance(members, list):
            members = _named(members)
        if not isinstance(members, dict):
            return model
        return model | {"members": {name: settings_of(item) for name, item in members.items()}}

    return {name: filled(model) for name, model in models.items()}


TrainedSettings: TypeAlias = Member | BlendSettings
ModelSettings: TypeAlias = Annotated[TrainedSettings | ColumnSettings, Field(discriminator="type")]
Models: TypeAlias = Annotated[
    dict[FileName, ModelSettings], BeforeValidator(_copy_named_members), Field(min_length=1)
]
