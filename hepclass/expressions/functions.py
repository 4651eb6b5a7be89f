"""The functions that an expression can call."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from hepclass.arrays import Floats
from hepclass.errors import nearest
from hepclass.expressions import kinematics, objects
from hepclass.expressions.nodes import ExpressionError
from hepclass.expressions.operators import in_double, is_missing, pick
from hepclass.expressions.values import Value, any_missing

_MANY = 1000
TESTS_FOR_MISSING = {"is_missing", "isnan", "isfinite", "TMath::Finite", "Alt$"}


@dataclass(frozen=True)
class Function:
    """A function, the numbers of arguments that it takes, and advice for a wrong number."""

    apply: Callable[..., Value]
    arguments: range = range(1, 2)
    usage: str = ""
    per_object: bool = True  # False if it looks at all the objects of an event together.


def _maths(function: Callable[..., Any], count: int = 1, usage: str = "") -> Function:
    return Function(partial(in_double, function), range(count, count + 1), usage)


def _constant(number: float) -> Function:
    return _maths(lambda: number, 0)


def _reduction(function: Callable[..., Value], count: int = 1, usage: str = "") -> Function:
    return Function(function, range(count, count + 1), usage, per_object=False)


def _special(name: str, *arguments: Floats) -> Any:
    import scipy.special

    return getattr(scipy.special, name)(*arguments)


def _rounding(function: Callable[..., Any]) -> Function:
    """A rounding function. Integers skip it, since a double would lose their last digits."""
    return Function(lambda x: x if x.is_integer else in_double(function, x))


def _absolute(value: Value) -> Value:
    if value.data.dtype.kind == "i":
        return Value(np.asarray(np.abs(value.data.astype(np.int64))).view(np.uint64), value.gaps)
    return value if value.is_integer else Value(np.asarray(np.abs(value.doubles())))


def _min_or_max(function: np.ufunc, reduction: str) -> Function:
    def apply(*values: Value) -> Value:
        return Value(np.asarray(reduce(function, (value.doubles() for value in values))))

    return Function(apply, range(2, _MANY), f"Over the objects of an event, use {reduction}.")


def _gaussian(x: Floats, mean: Any = 0.0, sigma: Any = 1.0, normalised: Any = 0.0) -> Any:
    area = np.where(normalised != 0, math.sqrt(2 * math.pi) * sigma, 1)
    return np.exp(-0.5 * ((x - mean) / sigma) ** 2) / area


def _chi2_probability(chi2: Floats, ndf: Floats) -> Any:
    """As in ROOT, it is 0 for a negative χ², which fits use to mark a failure, and for ndf < 1."""
    return np.where((chi2 < 0) | (ndf < 1), 0, _special("chdtrc", np.trunc(ndf), chi2))


def _to_bool(value: Value) -> Value:
    return Value(np.asarray(value.passes())).masked(value.missing())


def _contains(text: Value, part: Value) -> Value:
    if not (text.is_text and part.is_text):
        raise ExpressionError("strstr needs text, as in strstr(process, 'tt')")
    found = np.asarray(np.strings.find(text.data.astype(str), part.data.astype(str)) >= 0)
    return Value(found).masked(any_missing([text, part]))


_NUMPY = {
    **{name: name for name in ["sqrt", "cbrt", "exp", "expm1", "log", "log2", "log10", "log1p"]},
    **{name: name for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "sq": "square",
    "double": "positive",
    "float": "positive",
}
_FINITE = Function(lambda x: Value(np.asarray(np.isfinite(x.doubles()))))
_ANGLES = "eta1, phi1, eta2, phi2"

FUNCTIONS: Mapping[str, Function] = {
    **{name: _maths(getattr(np, numpy_name)) for name, numpy_name in _NUMPY.items()},
    **{name: _maths(partial(_special, name)) for name in ["erf", "erfc"]},
    **dict.fromkeys(["abs", "fabs"], Function(_absolute)),
    **dict.fromkeys(["pow", "TMath::Power"], _maths(np.power, 2)),
    **dict.fromkeys(["int", "trunc"], _rounding(np.trunc)),
    **dict.fromkeys(["is_missing", "isnan"], Function(is_missing)),
    **dict.fromkeys(["isfinite", "TMath::Finite"], _FINITE),
    "bool": Function(_to_bool),
    "floor": _rounding(np.floor),
    "ceil": _rounding(np.ceil),
    "round": _rounding(lambda x: np.trunc(x) + np.trunc(2 * (x - np.trunc(x)))),
    "sign": _maths(lambda x: np.where(x < 0, -1, 1)),
    "atan2": _maths(np.arctan2, 2),
    "hypot": _maths(np.hypot, 2),
    "fmod": _maths(np.fmod, 2),
    "min": _min_or_max(np.minimum, "Min$"),
    "max": _min_or_max(np.maximum, "Max$"),
    "strstr": Function(_contains, range(2, 3)),
    "TMath::Nint": _rounding(np.rint),
    "TMath::Sign": _maths(np.copysign, 2),
    "TMath::Gamma": _maths(partial(_special, "gamma")),
    "TMath::LnGamma": _maths(partial(_special, "gammaln")),
    "TMath::Freq": _maths(partial(_special, "ndtr")),
    "TMath::NormQuantile": _maths(partial(_special, "ndtri")),
    "TMath::Prob": _maths(_chi2_probability, 2),
    "TMath::Gaus": Function(partial(in_double, _gaussian), range(1, 5)),
    "TMath::Range": _maths(lambda low, high, x: np.clip(x, low, high), 3),
    "TMath::Pi": _constant(math.pi),
    "TMath::TwoPi": _constant(math.tau),
    "TMath::PiOver2": _constant(math.pi / 2),
    "TMath::PiOver4": _constant(math.pi / 4),
    "TMath::E": _constant(math.e),
    "TMath::Sqrt2": _constant(math.sqrt(2)),
    "TMath::Ln10": _constant(math.log(10)),
    "TMath::DegToRad": _constant(math.pi / 180),
    "TMath::RadToDeg": _constant(180 / math.pi),
    "TVector2::Phi_mpi_pi": _maths(kinematics.wrapped),
    "delta_phi": _maths(kinematics.delta_phi, 2, "Write delta_phi(phi1, phi2)."),
    "delta_r": _maths(kinematics.delta_r, 4, f"Write delta_r({_ANGLES})."),
    "min_delta_r": _reduction(kinematics.min_delta_r, 4, f"Write min_delta_r({_ANGLES})."),
    "invariant_mass": Function(
        kinematics.invariant_mass,
        range(4, _MANY, 4),
        "Give pt, eta, phi and mass for each particle in turn.",
        per_object=False,
    ),
    "Alt$": Function(lambda value, other: pick(value.missing_mask(), other, value), range(2, 3)),
    "Length$": _reduction(objects.length),
    "Sum$": _reduction(objects.total),
    "Prod$": _reduction(objects.product),
    "Max$": _reduction(partial(objects.extreme, np.fmax)),
    "Min$": _reduction(partial(objects.extreme, np.fmin)),
    "MaxIf$": _reduction(partial(objects.extreme, np.fmax), 2, "Write MaxIf$(value, cut)."),
    "MinIf$": _reduction(partial(objects.extreme, np.fmin), 2, "Write MinIf$(value, cut)."),
}

_INTEGER_TYPES = (
    "int unsigned signed long short char size_t int8_t int16_t int32_t int64_t uint8_t uint16_t "
    "uint32_t uint64_t Char_t UChar_t Short_t UShort_t Int_t UInt_t Long_t ULong_t Long64_t "
    "ULong64_t"
)
# The function that a cast to each type stands for.
TYPES = {
    **dict.fromkeys(_INTEGER_TYPES.split(), "int"),
    **dict.fromkeys(["float", "Float_t", "Float16_t"], "float"),
    **dict.fromkeys(["double", "Double_t", "Double32_t"], "double"),
    **dict.fromkeys(["bool", "Bool_t"], "bool"),
}
# Functions of RDataFrame, NumPy and Awkward, with what to write instead.
_SPELLING_HERE = {
    "any": "Sum$(cut) > 0",
    "all": "Sum$(!(cut)) == 0",
    "sum": "Sum$(x)",
    **dict.fromkeys(["prod", "product", "product$"], "Prod$(x)"),
    "max": "Max$(x)",
    "min": "Min$(x)",
    "mean": "Sum$(x) / Length$(x)",
    **dict.fromkeys(["len", "length", "size", "num", "count"], "Length$(x)"),
    "alt": "Alt$(x, default)",
    "where": "cut ? a : b",
    "deltar": "delta_r(eta1, phi1, eta2, phi2), in this order",
    "deltaphi": "delta_phi(phi1, phi2)",
    "invariantmass": "invariant_mass(pt, eta, phi, m)",
}


def is_built_in(name: str) -> bool:
    return name in FUNCTIONS or name in TYPES


def find_function(name: str, others: Iterable[str] = ()) -> Function:
    """The function of that name. `TMath::ATan2` and `std::atan2` are both `atan2`.

    An error also offers the `others`.
    """
    namespace, _, short = name.rpartition("::")
    plain = short.lower() if namespace in {"TMath", "std"} else name
    if function := FUNCTIONS.get(name) or FUNCTIONS.get(TYPES.get(name, plain)):
        return function
    if spelling := _SPELLING_HERE.get(short.rpartition(".")[2].lower()):
        raise ExpressionError(f"there is no function {name!r}. Write {spelling}")
    raise ExpressionError(f"there is no function {name!r}.{nearest(name, [*others, *FUNCTIONS])}")
