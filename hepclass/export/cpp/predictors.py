"""Predictors as C++ functions: constant arrays, and calls to the routines of `runtime.h`."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from hepclass.export.cpp.literals import array, number
from hepclass.export.exported_model import UnsupportedError
from hepclass.predictors import steps
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.composite import Blend, LogOdds, Mixture, PerBin, Pipeline
from hepclass.predictors.discriminant import Discriminant
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.network import Network
from hepclass.predictors.scorer import FoldScorer
from hepclass.predictors.trees import Trees


@dataclass
class _Body:
    """The statements of one fold's function. Methods take and return names of C++ arrays."""

    n_out: int
    lines: list[str] = field(default_factory=list)

    def buffer(self, kind: str, size: int) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{kind} {name}[{size}];")
        return name

    def call(self, routine: str, *arguments: object, result: str = "") -> None:
        listed = ", ".join(map(self._argument, arguments))
        self.lines.append(f"{result}{routine}({listed});")

    def _argument(self, value: object) -> str:
        if isinstance(value, np.ndarray):
            name = f"c{len(self.lines)}"
            self.lines.append(array(name, value))
            return name
        return value if isinstance(value, str) else number(value).lower()

    def step(self, step: Step, x: str) -> str:
        out = self.buffer("float", step.n_outputs)
        routine, *arguments = _step_call(step)
        self.call(str(routine), x, *arguments, out)
        return out

    def predictor(self, predictor: Predictor, x: str) -> str:
        match predictor:
            case Pipeline():
                for step in predictor.steps:
                    x = self.step(step, x)
                return self.predictor(predictor.predictor, x)
            case LogOdds():
                out = self.predictor(predictor.predictor, x)
                self.call("log_odds", predictor.n_outputs, predictor.floor, out)
                return out
            case Trees():
                return self._trees(predictor, x)
            case Network():
                return self._network(predictor, x)
            case KernelMachine():
                return self._kernel_machine(predictor, x)
            case Blend():
                return self._blend(predictor, x)
            case PerBin():
                return self._per_bin(predictor, x)
            case Discriminant():
                return self._discriminant(predictor, x)
            case Mixture():
                return self._mixture(predictor, x)
        raise UnsupportedError("nearest neighbours need the training events. Use `hepclass apply`.")

    def _trees(self, trees: Trees, x: str) -> str:
        split, out = trees.feature >= 0, self.buffer("double", trees.n_outputs)
        left = np.concatenate([trees.tree(i).left + at for i, at in enumerate(trees.starts[:-1])])
        test = np.where(split, 2 * trees.feature + trees.missing_left, -1)
        nodes = test, trees.threshold, np.where(split, left, np.cumsum(~split) - 1)
        leaves = trees.n_outputs, trees.value[~split], trees.base
        self.call("trees", x, trees.n_trees, trees.starts[:-1], *nodes, *leaves, out)
        return out

    def _network(self, network: Network, x: str) -> str:
        *hidden, last = network.layers
        for layer in hidden:
            units = self.buffer("float", len(layer.bias))
            numbers = layer.weights.astype(np.float32), layer.bias.astype(np.float32)
            self.call("dense", x, *layer.weights.shape, *numbers, units)
            self.lines.append(f"for (float& unit : {units}) unit = {network.activation}(unit);")
            x = units
        out = self.buffer("double", network.n_outputs)
        self.call("dense", x, *last.weights.shape, last.weights, last.bias, out)
        return out

    def _kernel_machine(self, machine: KernelMachine, x: str) -> str:
        out = self.buffer("double", 1)
        terms = len(machine.vectors), machine.vectors, machine.coefficients, machine.bias
        shape = machine.kernel == "rbf", machine.gamma, machine.degree, machine.coef0
        self.call("kernel_machine", x, machine.n_inputs, *terms, *shape, out)
        return out

    def _blend(self, blend: Blend, x: str) -> str:
        members = [self.predictor(member, x) for member in blend.members]
        out = self.buffer("double", blend.n_outputs)
        terms = (f"{number(w)} * {name}[k]" for w, name in zip(blend.weights, members, strict=True))
        loop = f"for (int k = 0; k < {blend.n_outputs}; ++k)"
        self.lines.append(f"{loop} {out}[k] = {' + '.join(terms)};")
        return out

    def _per_bin(self, bins: PerBin, x: str) -> str:
        out, index = self.buffer("double", bins.n_outputs), self.buffer("int", 1)
        self.call("std::fill", out, f"{out} + {bins.n_outputs}", "0.0")
        value = f"{x}[{bins.column}]"
        self.call("bin_of", value, len(bins.members), bins.edges, result=f"*{index} = ")
        # At once, since with -ffast-math a NaN may not survive the arithmetic that follows.
        self.lines.append(f"if (*{index} < 0) return std::fill(out, out + {self.n_out}, NAN);")
        for place, member in enumerate(bins.members):
            self.lines.append(f"if (*{index} == {place}) {{")
            margins, slope = self.predictor(member, x), number(bins.slopes[place])
            for k, intercept in enumerate(bins.intercepts[place]):
                self.lines.append(f"{out}[{k}] = {slope} * {margins}[{k}] + {number(intercept)};")
            self.lines.append("}")
        return out

    def _discriminant(self, layer: Discriminant, x: str) -> str:
        below, out = self.predictor(layer.predictor, x), self.buffer("double", 1)
        assign, own = partial(self.call, result=f"*{out} = "), layer.correction
        margin = f"{number(layer.slope)} * *{below} + {number(layer.intercept)}"
        for step in layer.steps:
            x = self.step(step, x)
        level = len(own.level), own.level_knots, own.level
        slopes = len(own.slopes), own.slope_knots, own.slopes
        terms = *own.products.shape, own.cubic, own.products
        assign("correction", margin, x, own.prior, own.gain, *level, *slopes, *terms)
        scale = len(layer.slices), np.append(layer.slices, 0), layer.weights.shape[1]
        assign("level_of", f"*{out}", margin, *scale, layer.weights, layer.levels)
        self.lines.append(f"*{out} = std::log(*{out} / (1 - *{out}));")
        return out

    def _mixture(self, mixture: Mixture, x: str) -> str:
        margins, classes = self.predictor(mixture.predictor, x), len(mixture.signal)
        out = self.buffer("double", 1 + classes)
        tables = mixture.offsets, mixture.shares, mixture.signal
        self.call("mixture", margins, classes, mixture.scale, *tables, out)
        return out


def _step_call(step: Step) -> tuple[object, ...]:
    match step:
        case steps.Select():
            return "take", step.n_outputs, step.columns
        case steps.Standardise():
            return "standardise", step.n_inputs, step.mean, step.scale
        case steps.Gaussianise():
            return "gaussianise", *step.knots.shape, step.knots, step.values, step.slopes
        case steps.Impute():
            return "impute", step.n_inputs, step.fill, len(step.flagged), step.flagged
        case steps.OneHot():
            passed = len(step.passed), step.passed
            return "one_hot", *passed, len(step.columns), step.columns, step.categories
        case steps.Polynomial():
            return "polynomial", *step.terms.shape, step.terms
    raise UnsupportedError(f"the preprocessing step {type(step).__name__} is not supported.")


def fold_function(scorer: FoldScorer, index: int) -> str:
    """`fold_N`, which fills `out` with the log-odds of the score, then any class probabilities."""
    body = _Body(1 + scorer.n_classes)
    raw = body.predictor(scorer.predictor, "x")
    body.call("std::copy", raw, f"{raw} + {body.n_out}", "out")
    body.lines.append(f"*out = {number(scorer.slope)} * *out + {number(scorer.intercept)};")
    if table := scorer.decorrelation and scorer.decorrelation.grid:
        axes = len(table.sizes), table.sizes, table.knots, len(table.levels), table.levels
        body.call("decorrelate", "*out", "z", *axes, table.quantiles, result="*out = ")
    parameters = f"const float* x, {'const double* z, ' if table else ''}double* out"
    return "\n  ".join([f"inline void fold_{index}({parameters}) {{", *body.lines]) + "\n}"
