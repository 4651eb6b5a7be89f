"""Scaling the network's inputs by their importance in the boosted trees."""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats
from hepclass.learners.parameters import is_parameter
from hepclass.learners.task import Task
from hepclass.predictors.network import Layer, Network
from hepclass.predictors.steps import Standardise

_POWER = 0.6
_FLOOR = 0.05


class GainScaling:
    """Scales Gaussian inputs by their gain, so that a network is slow to fit noise features.

    None is removed: a feature may matter only in combinations that the trees missed.
    """

    def __init__(self, task: Task, gain: Floats) -> None:
        if (parameters := is_parameter(task.names[: len(gain)])).any():
            # Trees miss what changes its sign along a scan, so their gains count for less.
            gain = np.where(parameters, gain.max(), gain) + gain.mean()
        size = (gain / (gain.mean() or 1) + _FLOOR) ** _POWER
        self._scale = np.ones(len(task.names), np.float32)
        self._scale[: len(gain)] = np.sqrt(np.mean(size**2)) / size
        self.task = task.through([Standardise(0 * self._scale, self._scale)], task.names)

    def absorbed(self, network: Network) -> Network:
        """The same network for unscaled inputs: the scale goes into its first layer."""
        first, *others = network.layers
        first = Layer(first.weights / self._scale[:, None], first.bias)
        return replace(network, layers=(first, *others))
