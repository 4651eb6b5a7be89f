"""`score_CLASS` in categories and as an observable: a multiclass model's probability of a class."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hepclass.arrays import Floats, Ints, Matrix
from hepclass.config.schema import Config
from hepclass.recipe import Recipe

if TYPE_CHECKING:
    from hepclass.predictors.model import Model

PREFIX = "score_"


def category_texts(config: Config) -> list[str]:
    """The categories' selections, and the aliases that they may use."""
    texts = [text for each in config.significance.categories.values() for text in each.selection]
    aliases = (config.data.define | each.define for each in config.data.samples.values())
    return texts + [text for own in aliases for text in own.values()]


def mentions(texts: Sequence[str], name: str) -> bool:
    return any(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text) for text in texts)


def class_score_names(config: Config, recipe: Recipe) -> list[str]:
    """Those that the config could use. A variable or an alias of such a name keeps its meaning."""
    samples = config.data.samples.values()
    classes = sorted({each.class_name or each.role for each in samples if each.role != "data"})
    variables = recipe.features | recipe.spectators
    taken = {*variables, *config.data.define, *(name for each in samples for name in each.define)}
    names = [PREFIX + each for each in classes if len(classes) > 2]
    return [
        name for name in names if name not in taken and not mentions([*variables.values()], name)
    ]


def used_class_scores(config: Config, recipe: Recipe) -> list[str]:
    settings = config.significance
    texts = category_texts(config) if settings.categories else []
    fitted = [settings.observable, *(each.observable for each in settings.categories.values())]
    return [n for n in class_score_names(config, recipe) if n in fitted or mentions(texts, n)]


def key_of(model: str, name: str) -> str:
    """Under this key, one model's class score goes along with the spectators."""
    return f"{name} of {model}"


def class_scores_of(
    model: "Model", names: Sequence[str], features: Matrix, fold: Ints, threads: int = 1
) -> dict[str, Floats]:
    """By key, from the model's own features."""
    if not names:
        return {}
    by_class = dict(
        zip(model.classes, model.class_scores(features, fold, threads=threads).T, strict=True)
    )
    return {key_of(model.name, name): by_class[name.removeprefix(PREFIX)].copy() for name in names}
