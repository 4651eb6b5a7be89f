"""Settings of the models that work on scaled inputs: linear models, networks, SVMs and k-NN."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from hepclass.config.base import OneOrMore
from hepclass.config.model_base import CommonSettings

Scaling = Literal["standard", "gaussian", "none"]
Loss = Literal["log_loss", "squared_error", "hinge", "perceptron"]
Solver = Literal["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam", "muon"]
Schedule = Literal["cosine", "constant", "invscaling", "adaptive"]


class ScaledSettings(CommonSettings):
    scaling: Scaling = "standard"
    """Give inputs mean 0 and variance 1; `gaussian` maps their quantiles to a Gaussian."""


class BasisSettings(ScaledSettings):
    degree: Annotated[int, Field(ge=1, le=20)] = 1
    """Use all products of up to this many inputs."""


class PenaltySettings(ScaledSettings):
    penalty: Literal["l2", "l1", "elasticnet", "none"] | None = None
    """Default: `l2`, or `elasticnet` with `l1_ratio`."""
    l1_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of L1 in the elastic net. Default: 0.5."""

    @model_validator(mode="after")
    def _ratio_needs_elastic_net(self) -> Self:
        if self.l1_ratio is not None and self.penalty not in (None, "elasticnet"):
            raise ValueError(f"l1_ratio has no meaning with penalty: {self.penalty}")
        return self

    @property
    def penalty_shares(self) -> tuple[float, float]:
        """The shares of the L1 and L2 terms."""
        if self.l1_ratio is not None:
            return self.l1_ratio, 1 - self.l1_ratio
        shares = {"l1": (1.0, 0.0), "elasticnet": (0.5, 0.5), "none": (0.0, 0.0)}
        return shares.get(self.penalty or "l2", (0.0, 1.0))


class FisherSettings(BasisSettings):
    """Fisher's linear discriminant."""

    type: Literal["fisher"] = "fisher"


class LogisticSettings(BasisSettings, PenaltySettings):
    """Logistic regression."""

    type: Literal["logistic"] = "logistic"
    C: PositiveFloat = 1.0
    """The inverse of the penalty's strength."""
    max_iter: PositiveInt = 1000
    """The maximum number of steps of the minimiser."""
    tol: PositiveFloat = 1e-4
    """The gradient at which the minimiser stops."""


class DescentSettings(PenaltySettings):
    """The settings of models that are trained by gradient descent."""

    loss: Loss = "log_loss"
    """The loss to minimise."""
    alpha: NonNegativeFloat = 0.0
    """The penalty's strength, relative to the mean loss."""
    solver: Solver = "adam"
    """The optimiser."""
    momentum: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The memory of past gradients. Default: 0.9, but none for `sgd`, `adagrad` and `rmsprop`."""
    learning_rate_init: PositiveFloat | None = None
    """The step size. Default: suited to the optimiser."""
    learning_rate: Schedule = "cosine"
    """How the step size changes during training."""
    weight_decay: NonNegativeFloat = 0.0
    """Shrinks the weights, as in AdamW."""
    average: bool | None = None
    """Use the weights' running mean. Default: only for the perceptron."""
    batch_size: PositiveInt | Literal["auto", "full"] = "auto"
    """Events per step, or `full`."""
    max_iter: PositiveInt | None = None
    """The maximum number of epochs. Default: suited to the sample."""
    early_stopping: bool = True
    """Keep the epoch with the lowest weighted validation loss."""
    n_iter_no_change: PositiveInt = 15
    """Stop after this many epochs without improvement."""

    @model_validator(mode="after")
    def _momentum_is_used(self) -> Self:
        if self.momentum is not None and self.solver in ("adagrad", "rmsprop"):
            raise ValueError(f"momentum has no meaning with solver: {self.solver}")
        return self

    @field_validator("learning_rate", mode="before")
    @classmethod
    def _schedule_is_not_a_rate(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            raise ValueError(
                "as in scikit-learn, learning_rate names the schedule (cosine, constant, "
                "invscaling or adaptive); the step size is learning_rate_init"
            )
        return value


class LinearSettings(BasisSettings, DescentSettings):
    """A linear model trained by gradient descent."""

    type: Literal["linear"] = "linear"
    alpha: NonNegativeFloat = 1e-4
    """The penalty's strength, relative to the mean loss."""


class MlpSettings(DescentSettings):
    """A fully connected neural network."""

    type: Literal["mlp"] = "mlp"
    scaling: Scaling = "gaussian"
    """Give inputs mean 0 and variance 1; `gaussian` maps their quantiles to a Gaussian."""
    hidden_layer_sizes: OneOrMore[PositiveInt] = Field(default=[128, 64], min_length=1)
    """The width of each hidden layer."""
    activation: Literal["relu", "tanh", "logistic", "silu"] = "relu"
    """The hidden layers' activation function."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of hidden units left out in training."""
    alpha: NonNegativeFloat = 1e-5
    """The penalty's strength, relative to the mean loss."""
    weight_decay: NonNegativeFloat = 0.01
    """Shrinks the weights, as in AdamW."""


class SvmSettings(ScaledSettings):
    """A soft-margin support vector machine."""

    type: Literal["svm"] = "svm"
    C: PositiveFloat = 1.0
    """The cost of entering the margin."""
    kernel: Literal["rbf", "poly", "linear"] = "rbf"
    """The kernel; `rbf` is the Gaussian one."""
    gamma: PositiveFloat | Literal["scale", "auto"] = "scale"
    """The kernel's coefficient: `scale` is 1/(inputs × their variance), `auto` is 1/inputs."""
    degree: Annotated[int, Field(ge=1, le=10)] = 3
    """The degree of the polynomial kernel."""
    coef0: NonNegativeFloat = 1.0
    """The constant term of the polynomial kernel."""
    max_exact_events: PositiveInt = 8000
    """Above this, the kernel is approximated (Nyström's method)."""
    n_components: PositiveInt = 400
    """The number of landmark events of the approximation."""


class KnnSettings(ScaledSettings):
    """A weighted vote of the nearest neighbours."""

    type: Literal["knn"] = "knn"
    n_neighbors: PositiveInt | None = None
    """The number of neighbours that vote. Default: √(number of events), up to 100."""
    weights: Literal["uniform", "distance"] = "uniform"
    """`distance` divides each neighbour's weight by its distance."""
    max_events: PositiveInt = 20_000
    """The most events that the model keeps."""
