"""Two-body decays with exact kinematics."""

import numpy as np


def boosted_pair(random, mass):
    """Forward decays to two daughters of a tenth of the mass, in both kinds of coordinates."""
    n, daughter = len(mass), 0.1 * np.median(mass)
    pt, phi = np.median(mass) * random.gamma(3, 0.4, n), random.uniform(-np.pi, np.pi, n)
    mother = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(random.uniform(2, 4.5, n))])
    at_rest = random.normal(size=(3, n))
    at_rest *= np.sqrt(mass**2 / 4 - daughter**2) / np.linalg.norm(at_rest, axis=0)
    energy, columns = np.sqrt(mass**2 + np.sum(mother**2, axis=0)), {}
    for name, own in (("K", at_rest), ("pi", -at_rest)):
        x, y, z = own + mother * (np.sum(mother * own, axis=0) / (energy + mass) / mass + 0.5)
        values = {"PX": x, "PY": y, "PZ": z, "PT": np.hypot(x, y), "PHI": np.arctan2(y, x)}
        values["ETA"] = np.arcsinh(z / values["PT"])
        columns |= {f"{name}_{key}": each for key, each in values.items()}
    return columns
