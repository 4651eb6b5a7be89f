"""A toy generator: a 150 GeV resonance X → μμ, made with two forward jets, over Drell–Yan and tt̄.

The kinematics are believable, but are no prediction of any theory or detector.
"""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from hepclass.arrays import Floats, Floats32

MASS_WINDOW = (110.0, 200.0)
MISSING = -999.0


@dataclass(frozen=True)
class Process:
    """The parameters of one process. Momenta are in GeV."""

    expected: float  # Collisions inside the detector's acceptance
    mass: float | None  # None for a falling spectrum
    mass_slope: float
    boson_pt: float
    spin_one: bool
    jets: float
    jet_pt: float
    forward_share: float
    b_jet_share: float
    neutrino_pt: float
    negative_share: float


PROCESSES = {
    "resonance": Process(70, 150, 0, 45, False, 2.1, 42, 0.65, 0.02, 0, 0.0),
    "drell_yan": Process(3200, None, 28, 20, True, 1.0, 22, 0.04, 0.03, 0, 0.08),
    "top": Process(1100, None, 75, 38, False, 2.5, 38, 0.02, 0.6, 42, 0.0),
}


def simulate(process: Process, n: int, random: np.random.Generator) -> dict[str, Any]:
    """`n` simulated events, with generator and pile-up weights and jet energy variations."""
    columns = _collide(process, n, random)
    vertices = (columns["nPV"] - 30) / 30
    sign = np.where(random.random(n) < process.negative_share, -1, 1)
    return columns | {
        "run": np.ones(n, np.uint32),
        "Jet_pt_up": columns["Jet_pt"] * np.float32(1.03125),
        "Jet_pt_down": columns["Jet_pt"] * np.float32(0.96875),
        "genWeight": _stored(sign * random.choice([0.8, 1.0, 1.2], n)),
        "puWeight": _stored(np.exp(0.1 * vertices)),
        "puUp": _stored(np.exp(0.2 * vertices + 0.01)),
        "puDown": _stored(np.exp(0.0 * vertices - 0.01)),
    }


def pseudo_data(random: np.random.Generator) -> dict[str, Any]:
    """One pseudo-experiment, which includes the resonance."""
    parts = [ak.Array(_collide(p, random.poisson(p.expected), random)) for p in PROCESSES.values()]
    events = ak.concatenate(parts)
    events = ak.to_packed(events[random.permutation(len(events))])
    run = np.sort(random.integers(380_000, 380_040, len(events))).astype(np.uint32)
    return {"run": run} | {name: events[name] for name in events.fields}


def _collide(process: Process, n: int, random: np.random.Generator) -> dict[str, Any]:
    muons = _muons(process, n, random)
    vertices = random.poisson(30, n)
    resolution = 9 + 0.2 * vertices
    met = np.hypot(*random.normal(0, np.hypot(process.neutrino_pt, resolution), (2, n)))
    # A fitted track's displacement, which is absent when the fit fails.
    displacement = random.exponential(1 + process.b_jet_share / 2, n)
    flat = muons | {"met": met, "d0_sig": np.where(random.random(n) < 0.06, MISSING, displacement)}
    first = random.integers(2**53, 2**62, dtype=np.uint64)  # Too large for a double to hold
    return {
        "event": first + np.cumsum(random.integers(1, 9, n, dtype=np.uint64)),
        "nPV": vertices.astype(np.int32),
        **{name: _stored(values) for name, values in flat.items()},
        **_jets(process, n, random),
    }


def _muons(process: Process, n: int, random: np.random.Generator) -> dict[str, Floats]:
    """The first `n` decays whose muons and mass are inside the acceptance."""
    tries = 6 * n + 200
    if process.mass is None:
        mass = MASS_WINDOW[0] + random.exponential(process.mass_slope, tries)
    else:
        mass = random.normal(process.mass, 0.025 * process.mass, tries)
    boson_pt = random.gamma(2, process.boson_pt / 2 + 5, tries)
    cos_theta = random.uniform(-1, 1, tries)
    px, py, pz = _decay(mass, boson_pt, cos_theta, random)
    order = np.argsort(-np.hypot(px, py), axis=0)
    px, py, pz = (np.take_along_axis(each, order, axis=0) for each in (px, py, pz))
    pt, phi = np.hypot(px, py), np.arctan2(py, px)
    eta = np.arcsinh(pz / pt)
    accepted = (pt[1] > 20) & (np.abs(eta) < 2.4).all(axis=0) & (mass < MASS_WINDOW[1])
    if process.spin_one:
        accepted &= 2 * random.random(tries) < 1 + cos_theta**2
    columns = {"mll": mass, "ptll": boson_pt}
    for index in (0, 1):
        named = {"pt": pt, "eta": eta, "phi": phi}
        columns |= {f"mu{index + 1}_{name}": values[index] for name, values in named.items()}
    return {name: values[accepted][:n] for name, values in columns.items()}


def _decay(
    mass: Floats, pt: Floats, cos_theta: Floats, random: np.random.Generator
) -> tuple[Floats, ...]:
    """The laboratory momenta (x, y, z; two rows each) of a boson's massless decay products."""
    azimuth, spin = random.uniform(-np.pi, np.pi, (2, len(mass)))
    rapidity, transverse_mass = random.normal(0, 1.1, len(mass)), np.hypot(mass, pt)
    boson = np.array(
        [pt * np.cos(azimuth), pt * np.sin(azimuth), transverse_mass * np.sinh(rapidity)]
    )
    energy, sin_theta = transverse_mass * np.cosh(rapidity), np.sqrt(1 - cos_theta**2)
    at_rest = mass / 2 * np.array([sin_theta * np.cos(spin), sin_theta * np.sin(spin), cos_theta])
    first = at_rest + boson * ((at_rest * boson).sum(axis=0) / (mass * (energy + mass)) + 0.5)
    return tuple(np.stack([first, boson - first], axis=1))


def _jets(process: Process, n: int, random: np.random.Generator) -> dict[str, Any]:
    counts = random.binomial(5, process.jets / 5, n)
    event = np.repeat(np.arange(n), counts)
    rank = np.arange(len(event)) - (np.cumsum(counts) - counts)[event]
    pt = 20 + random.exponential(process.jet_pt, len(event))
    pt = pt[np.lexsort((-pt, event))]
    forward = (random.random(n) < process.forward_share)[event] & (rank < 2)
    side = random.choice([-1, 1], n)[event] * (1 - 2 * rank)
    eta = np.where(forward, side * 2.1, 0) + random.normal(0, np.where(forward, 1.0, 1.5))
    b_jet = (random.random(len(event)) < process.b_jet_share) & (np.abs(eta) < 2.5)
    flat = {
        "Jet_pt": pt,
        "Jet_eta": np.clip(eta, -4.7, 4.7),
        "Jet_phi": random.uniform(-np.pi, np.pi, len(event)),
        "Jet_btag": random.beta(np.where(b_jet, 3, 0.6), np.where(b_jet, 0.6, 6)),
    }
    jagged = {name: ak.unflatten(_stored(values), counts) for name, values in flat.items()}
    return {"nJet": counts.astype(np.int32), **jagged}


def _stored(values: Floats) -> Floats32:
    """Float32 with a short mantissa, as NanoAOD has it, so that the files compress."""
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(mantissa * 1024) / 1024, exponent), np.float32)
