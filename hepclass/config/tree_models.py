"""Settings of the decision tree and of its ensembles."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hepclass.config.base import FractionUpToOne
from hepclass.config.model_base import CommonSettings

FeaturesPerSplit = PositiveInt | FractionUpToOne | Literal["sqrt", "log2"] | None

_XGBOOST_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "num_boost_round": "n_estimators",
}
_SET_ELSEWHERE = {
    "n_jobs": "use --threads",
    "nthread": "use --threads",
    "seed": "use the config's top-level seed",
    "random_state": "use the config's top-level seed",
    "base_score": "the classes are balanced and the score is calibrated",
    "missing": "use data.missing",
    "enable_categorical": "list the features under categorical",
    "num_class": "name a class on each sample",
}


class GrowthSettings(CommonSettings):
    """The limits on one of scikit-learn's trees."""

    max_depth: PositiveInt | None = None
    """The maximum depth."""
    max_leaf_nodes: Annotated[int, Field(ge=2)] | None = None
    """The maximum number of leaves."""
    min_samples_leaf: PositiveInt | Annotated[float, Field(gt=0, le=0.5)] | None = None
    """The least number or share of events in a leaf. Default: suited to the sample."""
    min_samples_split: Annotated[int, Field(ge=2)] = 2
    """The fewest events in a node that is split."""
    min_weight_fraction_leaf: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The smallest share of the total weight in a leaf."""
    min_impurity_decrease: NonNegativeFloat = 0.0
    """The smallest gain for which a node is split."""
    max_features: FeaturesPerSplit = None
    """The number or share of features tried at each split."""


class ImpuritySettings(GrowthSettings):
    criterion: Literal["gini", "entropy"] = "gini"
    """The impurity. Gini splits as the squared error does."""


class TreeSettings(ImpuritySettings):
    """One decision tree."""

    type: Literal["tree"] = "tree"
    ccp_alpha: NonNegativeFloat | Literal["auto"] | None = None
    """The cost of a leaf in pruning; `auto` chooses it on validation events.
    Default: `auto`, or 0 if `max_depth`, `max_leaf_nodes` or `min_samples_leaf` is given."""


class ForestSettings(ImpuritySettings):
    n_estimators: PositiveInt = 100
    """The number of trees."""
    bootstrap: bool = True
    """Grow each tree on events drawn with replacement."""
    max_samples: PositiveInt | FractionUpToOne | None = None
    """The number or share of events drawn for each tree. Default: all, up to 50,000."""
    vote: Literal["average", "majority"] = "average"
    """Average the leaves' purities; `majority` counts trees."""

    @model_validator(mode="after")
    def _draws_need_bootstrap(self) -> Self:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples has no meaning with bootstrap: false")
        return self


class BaggingSettings(ForestSettings):
    """Trees grown on bootstrap samples."""

    type: Literal["bagging"] = "bagging"


class RandomForestSettings(ForestSettings):
    """Bagged trees that try a random subset of the features at each split."""

    type: Literal["random_forest"] = "random_forest"
    max_features: FeaturesPerSplit = "sqrt"
    """The number or share of features tried at each split."""


class BoostingSettings(GrowthSettings):
    n_estimators: PositiveInt = 200
    """The maximum number of trees."""
    max_depth: PositiveInt | None = 3
    """The maximum depth."""
    subsample: FractionUpToOne | None = None
    """The share of events that each tree sees. Default: all, up to 20,000 events."""
    n_iter_no_change: PositiveInt | None = 30
    """Stop after this many trees without improvement; null never stops early."""


class AdaBoostSettings(BoostingSettings, ImpuritySettings):
    """Discrete AdaBoost (SAMME)."""

    type: Literal["adaboost"] = "adaboost"
    learning_rate: PositiveFloat = 0.5
    """Shrinks each tree's weight; TMVA calls it AdaBoostBeta."""


class GradientBoostingSettings(BoostingSettings):
    """Friedman's gradient boosting, from scikit-learn."""

    type: Literal["gradient_boosting"] = "gradient_boosting"
    learning_rate: PositiveFloat = 0.1
    """Shrinks each tree's step."""


class XGBoostParameters(CommonSettings):
    """The settings that go to XGBoost as they are."""

    learning_rate: FractionUpToOne = 0.1
    """Shrinks each tree's step."""
    max_depth: NonNegativeInt = 6
    """The maximum depth; 0 is no limit."""
    max_leaves: NonNegativeInt = 0
    """The maximum number of leaves; 0 is no limit."""
    grow_policy: Literal["depthwise", "lossguide"] = "depthwise"
    """Which node is split next."""
    min_child_weight: NonNegativeFloat | None = None
    """The smallest sum of hessians in a leaf. Default: 1, and more with negative weights."""
    gamma: NonNegativeFloat = 0.0
    """The smallest gain for which a node is split."""
    max_delta_step: NonNegativeFloat = 0.0
    """The largest step of a leaf; 0 is no limit."""
    subsample: FractionUpToOne = 1.0
    """The share of events that each tree sees."""
    sampling_method: Literal["uniform", "gradient_based"] = "uniform"
    """How those events are drawn."""
    colsample_bytree: FractionUpToOne = 1.0
    """The share of features that each tree sees."""
    colsample_bylevel: FractionUpToOne = 1.0
    """The share of those that each level sees."""
    colsample_bynode: FractionUpToOne = 1.0
    """The share of those that each split sees."""
    reg_lambda: NonNegativeFloat = 1.0
    """The L2 penalty on leaf values."""
    reg_alpha: NonNegativeFloat = 0.0
    """The L1 penalty on leaf values."""
    max_bin: Annotated[int, Field(ge=2)] = 256
    """The maximum number of candidate cuts per feature."""
    tree_method: Literal["hist", "approx", "exact", "auto"] = "hist"
    """How cuts are found."""
    num_parallel_tree: PositiveInt = 1
    """Trees per boosting round."""


class XGBoostSettings(XGBoostParameters):
    """Gradient-boosted trees from XGBoost."""

    type: Literal["xgboost"] = "xgboost"
    n_estimators: PositiveInt = 400
    """The maximum number of boosting rounds."""
    early_stopping_rounds: PositiveInt | None = 30
    """Stop after this many rounds without improvement; null never stops early."""
    eval_metric: Literal["logloss", "mlogloss", "auc", "error", "merror"] = "logloss"
    """The validation metric that early stopping watches."""
    scale_pos_weight: PositiveFloat = 1.0
    """A factor on the signal's balanced training weights."""
    monotone_constraints: dict[str, Literal[-1, 0, 1]] = {}
    """Features in which the score may only rise (1) or fall (-1)."""
    interaction_constraints: list[list[str]] = []
    """Groups of features; a branch only combines features of one group."""
    objective: Literal["binary:logistic", "multi:softprob"] | None = None
    """Must agree with the samples' classes."""
    booster: Literal["gbtree"] = "gbtree"
    """Only plain trees can be stored."""
    multi_strategy: Literal["one_output_per_tree"] = "one_output_per_tree"
    """Only trees with one output can be stored."""

    @model_validator(mode="before")
    @classmethod
    def _translate_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name, advice in _SET_ELSEWHERE.items():
            if name in given:
                raise ValueError(f"hepclass sets XGBoost's {name} itself: {advice}")
        for alias, name in _XGBOOST_ALIASES.items():
            if alias in given and name in given:
                raise ValueError(f"{alias} and {name} are the same setting: give one")
        for name in ("booster", "multi_strategy"):
            if given.get(name) in ("dart", "gblinear", "multi_output_tree"):
                raise ValueError(
                    f"{name}: {given[name]} is refused, because the model file holds only "
                    "plain trees with one value per leaf"
                )
        return {_XGBOOST_ALIASES.get(name, name): value for name, value in given.items()}
