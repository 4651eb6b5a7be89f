"""Settings of cross-validation, and of the search over a model's settings."""

from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationError,
    model_validator,
)

from hepclass.config.base import Settings
from hepclass.errors import nearest

Metric: TypeAlias = Literal["auc", "log_loss", "error", "expected_z"]
Values: TypeAlias = dict[str, JsonValue]
Model = TypeVar("Model", bound=Settings)

HIGHER_IS_BETTER = ("auc", "expected_z")
# These define the model and its inputs, rather than how it is trained.
_NOT_SEARCHABLE = (
    "type",
    "search",
    "features",
    "categorical",
    "decorrelate",
    "per_bin",
    "chosen_on",
)


class Range(Settings):
    """The values from `low` to `high`, both included; integers when both ends are."""

    low: int | float
    high: int | float
    log: bool = False
    """Spread the values evenly in the logarithm."""
    points: int = Field(default=5, ge=2)
    """How many values a grid takes from the range."""

    @property
    def integer(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("'low' must be below 'high'")
        if self.log and self.low <= 0:
            raise ValueError("a logarithmic range needs a positive 'low'")
        return self


def _kind(value: Any) -> str | None:
    if isinstance(value, dict | Range):
        return "range"
    return "values" if isinstance(value, list) else None


Dimension: TypeAlias = Annotated[
    Annotated[list[JsonValue], Field(min_length=1), Tag("values")] | Annotated[Range, Tag("range")],
    Discriminator(
        _kind,
        custom_error_type="search_dimension",
        custom_error_message="a searched setting takes a list of values or {low: ..., high: ...}; "
        "the search's own options are method, trials, metric and folds",
    ),
]


class SearchSettings(Settings):
    """Any setting of the model with a list of values or a range, and how to search them."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Dimension] = Field(init=False)

    method: Literal["grid", "random", "tpe"] = "grid"
    """Every combination, `random` draws, or Optuna's `tpe`."""
    trials: int = Field(default=20, ge=1)
    """How many combinations `random` and `tpe` try."""
    metric: Metric = "auc"
    """The metric that ranks the trials."""
    folds: int = Field(default=3, ge=2)
    """Inner folds that judge a trial."""

    @property
    def space(self) -> dict[str, list[JsonValue] | Range]:
        """The searched settings, sorted so that their order in the file changes nothing."""
        return dict(sorted(self.__pydantic_extra__.items()))

    @model_validator(mode="after")
    def _searches_something(self) -> Self:
        if not self.space:
            raise ValueError("name a setting to search, such as max_depth: [3, 4, 6]")
        if self.method == "grid" and "trials" in self.model_fields_set and self.trials != 20:
            raise ValueError("a grid tries every combination: drop 'trials', or set 'method'")
        return self

    def check(self, model: Settings) -> None:
        """Raise ValueError unless `model` has each searched setting and accepts its values."""
        known = [name for name in type(model).model_fields if name not in _NOT_SEARCHABLE]
        for name, dimension in self.space.items():
            if name not in known:
                raise ValueError(f"{name!r} cannot be searched.{nearest(name, known)}")
            ends = [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
            for value in ends:
                try:
                    taken = getattr(with_values(model, {name: value}), name)
                except ValidationError as error:
                    reason = error.errors()[0]["msg"]
                    raise ValueError(f"{name} cannot be {value!r}: {reason}") from None
                if isinstance(dimension, Range) and not dimension.integer and type(taken) is int:
                    raise ValueError(f"{name} takes whole numbers: write both ends as integers")


def with_values(model: Model, values: Values) -> Model:
    """The settings of `model` with one trial's values in place of the search."""
    given = {name: getattr(model, name) for name in model.model_fields_set - {"search"}}
    return type(model).model_validate(given | values)


class ChosenOn(Settings):
    """Identifies the events on which `hepclass cv` chose a model's settings."""

    events: int
    """The number of events."""
    feature: str
    """The feature whose values enter the marks."""
    marks: list[Annotated[str, Field(pattern="^[0-9a-f]{16}/[0-9a-f]{8}$")]]
    """For a few of the events: the hash of the identity, and the bits of the feature's value."""


class CvSettings(Settings):
    """What `hepclass cv` measures."""

    folds: Annotated[int, Field(ge=2)] | Literal["loo"] | None = None
    """The number of folds, or `loo` to leave one event out. Default: the split's folds, else 5."""
    learning_curve: bool = False
    """Measure the error against the number of training events."""
    learning_curve_points: int = Field(default=6, ge=4, le=20)
    """Its training sizes, each half of the next."""
    bias_variance: bool = False
    """Decompose the squared error from bootstrap retrainings."""
    bootstraps: int = Field(default=20, ge=2)
    """How many retrainings the decomposition uses."""
