"""The `auto` model: it chooses between the methods for small and large samples."""

from hepclass.config.models import AutoSettings
from hepclass.learners.auto.large import learn_large
from hepclass.learners.auto.small import learn_small
from hepclass.learners.auto.smoothing import smoothed
from hepclass.learners.task import Learnt, Task
from hepclass.learners.weights import effective_size

_EFFORT = {"fast": 0.4, "default": 1.0, "thorough": 4.0}
_MOST_SMALL_EVENTS = 100_000
_MOST_SMALL_VALUES = 8_000_000
_FEWEST_LARGE_EVENTS = 20_000


def learn(settings: AutoSettings, task: Task) -> Learnt:
    effort, smooth = _EFFORT[settings.effort], smoothed(task)
    most = min(_MOST_SMALL_EVENTS, max(40_000, _MOST_SMALL_VALUES // len(task.names)))
    ample = effective_size(smooth.train) >= _FEWEST_LARGE_EVENTS and len(smooth.validation)
    if len(task.train) > most and ample:
        learnt = learn_large(smooth, effort)
    else:
        learnt = learn_small(smooth, effort, most)
    if smooth is task:
        return learnt
    return learnt.noting("The weights scatter widely, so training used them smoothed.")
