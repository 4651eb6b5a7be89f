"""The methods of ROOT's vector classes, such as `Pt()`, computed from their stored members."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.errors import nearest
from hepclass.expressions.nodes import ExpressionError


class VectorClass(NamedTuple):
    """A class with its members in the order of storage, each with the coordinate that it holds."""

    name: str
    members: Mapping[str, str]

    @property
    def is_generic(self) -> bool:
        """Whether it is one of the coordinate systems of `ROOT::Math`."""
        return not self.name.startswith("T")


def _generic(name: str, **members: str) -> VectorClass:
    return VectorClass(name, {f"fCoordinates.{key}": value for key, value in members.items()})


# A class comes before those whose members are a part of its own.
CLASSES = (
    VectorClass("TLorentzVector", {"fP.fX": "x", "fP.fY": "y", "fP.fZ": "z", "fE": "e"}),
    VectorClass("TVector3", {"fX": "x", "fY": "y", "fZ": "z"}),
    VectorClass("TVector2", {"fX": "x", "fY": "y"}),
    _generic("PtEtaPhiM4D", fPt="pt", fEta="eta", fPhi="phi", fM="m"),
    _generic("PtEtaPhiE4D", fPt="pt", fEta="eta", fPhi="phi", fE="e"),
    _generic("PxPyPzE4D", fX="x", fY="y", fZ="z", fT="e"),
    _generic("PxPyPzM4D", fX="x", fY="y", fZ="z", fM="m"),
    _generic("Cartesian3D", fX="x", fY="y", fZ="z"),
    _generic("CylindricalEta3D", fRho="pt", fEta="eta", fPhi="phi"),
    _generic("Cylindrical3D", fRho="pt", fZ="z", fPhi="phi"),
    _generic("Polar3D", fR="p", fTheta="theta", fPhi="phi"),
    _generic("Cartesian2D", fX="x", fY="y"),
    _generic("Polar2D", fR="pt", fPhi="phi"),
)


def vector_class(has_member: Callable[[str], bool]) -> VectorClass | None:
    """The class that an object belongs to, judged by its members."""
    return next((each for each in CLASSES if all(map(has_member, each.members))), None)


def _signed_root(square: Floats) -> Floats:
    return np.copysign(np.sqrt(np.abs(square)), square)


def _ratio(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    return np.where(bottom == 0, otherwise, top / bottom)


@dataclass
class _Vector:
    """All coordinates of a vector. Stored ones are used as they are, and the rest are computed."""

    is_generic: bool
    stored: Mapping[str, Floats]

    def __post_init__(self) -> None:
        vars(self).update(self.stored)

    @cached_property
    def x(self) -> Floats:
        return self.pt * np.cos(self.phi)

    @cached_property
    def y(self) -> Floats:
        return self.pt * np.sin(self.phi)

    @cached_property
    def z(self) -> Floats:
        if "eta" in self.stored:
            # Along the beam, ROOT::Math keeps z in the place of η, beyond the largest true η.
            along = self.eta - np.sign(self.eta) * _LARGEST_ETA
            return np.where(self.pt == 0, along, self.pt * np.sinh(self.eta))
        return self.p * np.cos(self.theta) if "theta" in self.stored else np.zeros_like(self.x)

    @cached_property
    def pt(self) -> Floats:
        return self.p * np.sin(self.theta) if "theta" in self.stored else np.hypot(self.x, self.y)

    @cached_property
    def p(self) -> Floats:
        return np.hypot(self.pt, self.z)

    @cached_property
    def phi(self) -> Floats:
        return np.where(self.pt == 0, 0, np.arctan2(self.y, self.x))

    @cached_property
    def theta(self) -> Floats:
        return np.arctan2(self.pt, self.z + 0.0)

    @cached_property
    def eta(self) -> Floats:
        if "theta" in self.stored:
            along = self.p + _LARGEST_ETA
            return np.where(self.theta == 0, along, -np.log(np.tan(self.theta / 2)))
        side = np.sign(self.z)
        along = self.z + side * _LARGEST_ETA if self.is_generic else side * 1e11
        return np.where(self.pt == 0, along, np.arcsinh(self.z / self.pt))

    @cached_property
    def m2(self) -> Floats:
        return self.m * np.abs(self.m) if "m" in self.stored else self.e**2 - self.p**2

    @cached_property
    def m(self) -> Floats:
        return _signed_root(self.m2)

    @cached_property
    def e(self) -> Floats:
        return np.sqrt(np.maximum(self.p**2 + self.m2, 0))

    @property
    def et(self) -> Floats:
        if "eta" in self.stored:
            return self.e / np.cosh(self.eta)
        return self.e * _ratio(self.pt, self.p, 0)


_LARGEST_ETA = 22756.0
_Methods = dict[str, Callable[[_Vector], Floats]]


def _named(methods: _Methods) -> _Methods:
    return {name: method for names, method in methods.items() for name in names.split()}


_PLANE = _named(
    {
        "X x Px px": lambda v: v.x,
        "Y y Py py": lambda v: v.y,
        "Phi phi": lambda v: v.phi,
        "Pt pt Perp perp Rho rho": lambda v: v.pt,
        "Perp2 perp2": lambda v: v.pt**2,
        "R r P Mag mag Mod": lambda v: v.p,
        "P2 Mag2 mag2 Mod2": lambda v: v.p**2,
    }
)
_SPACE = _PLANE | _named(
    {
        "Z z Pz pz": lambda v: v.z,
        "Eta eta PseudoRapidity": lambda v: v.eta,
        "Theta theta": lambda v: v.theta,
        "CosTheta": lambda v: _ratio(v.z, v.p, 1),
    }
)
_LORENTZ = _SPACE | _named(
    {
        "E e Energy energy T t": lambda v: v.e,
        "M mass Mag mag": lambda v: v.m,
        "M2 mass2 Mag2 mag2": lambda v: v.m2,
        "Mt mt": lambda v: _signed_root(v.m2 + v.pt**2),
        "Mt2 mt2": lambda v: v.m2 + v.pt**2,
        "Et": lambda v: v.et,
        "Et2": lambda v: v.et**2,
        "Rapidity": lambda v: np.arctanh(v.z / v.e),
        "Beta": lambda v: v.p / v.e,
        "Gamma": lambda v: np.abs(v.e) / np.sqrt(v.m2),
        "Plus": lambda v: v.e + v.z,
        "Minus": lambda v: v.e - v.z,
    }
)
METHODS = list(_LORENTZ)
_BY_DIMENSION = {2: _PLANE, 3: _SPACE, 4: _LORENTZ}
# Methods that have another meaning in ROOT's older classes.
_EXCEPTIONS: dict[str, _Methods] = {
    "TLorentzVector": {"Rho": lambda v: v.p},
    "TVector2": {"Phi": lambda v: np.pi + np.where(v.pt == 0, 0, np.arctan2(-v.y, -v.x))},
}


def check_method(name: str, arguments: int) -> None:
    if name in {"DeltaR", "DeltaPhi"}:
        raise ExpressionError(
            f"{name} is not supported. Write delta_r(a.Eta(), a.Phi(), b.Eta(), b.Phi()) or "
            "delta_phi(a.Phi(), b.Phi())"
        )
    if name not in METHODS and name != "size":
        raise ExpressionError(f"there is no method {name!r}.{nearest(name, METHODS)}")
    if arguments:
        raise ExpressionError(f"the method {name} takes no arguments")


def call_method(name: str, kind: VectorClass, members: Mapping[str, Floats]) -> Floats:
    """The result of a method, from a vector's stored members.

    >>> call_method("Mag", CLASSES[2], {"fX": np.array([3.0]), "fY": np.array([4.0])})
    array([5.])
    """
    methods = _BY_DIMENSION[len(members)] | _EXCEPTIONS.get(kind.name, {})
    if name not in methods:
        raise ExpressionError(f"a vector of {len(members)} dimensions has no method {name!r}")
    stored = {coordinate: members[member] for member, coordinate in kind.members.items()}
    return methods[name](_Vector(kind.is_generic, stored))
