"""The `mlp` model, a fully connected network, and `linear`, which has no hidden layer."""

import numpy as np

from hepclass.config.smooth_models import LinearSettings, MlpSettings
from hepclass.learners.descent.trainer import Architecture, train_network
from hepclass.learners.scaling import in_basis, scaled
from hepclass.learners.task import Learnt, Task, in_memory

_MOST_PLAIN_VALUES = 1 << 22


def learn(settings: LinearSettings | MlpSettings, task: Task) -> Learnt:
    if isinstance(settings, LinearSettings):
        inputs = in_basis(task, settings)
        x, layers = inputs.task.train.features, Architecture()
        # A large polynomial basis is computed as it is read: it would not fit in memory.
        if settings.degree == 1 or np.prod(x.shape) <= _MOST_PLAIN_VALUES:
            x = in_memory(x)
    else:
        inputs = scaled(task, settings.scaling)
        # Half precision halves the memory, and rounds a Gaussian by less than 0.001 of its width.
        large = np.prod(inputs.task.train.features.shape) > _MOST_PLAIN_VALUES
        dtype = np.float16 if large and settings.scaling == "gaussian" else np.float32
        x, hidden = in_memory(inputs.task.train.features, dtype), tuple(settings.hidden_layer_sizes)
        layers = Architecture(hidden, settings.activation, settings.dropout)
    return inputs.finished(train_network(settings, layers, inputs.task, x, name=settings.type))
