"""Mistakes in the corrections that `significance` calls, found before any event is read."""

from collections.abc import Iterator

from hepclass.config.schema import Config
from hepclass.data.definitions import DefinitionFiles
from hepclass.errors import InputError, KeyPath
from hepclass.expressions.expression import parse
from hepclass.expressions.file_functions import functions_in


def check_later_calls(config: Config, definitions: DefinitionFiles) -> None:
    """Refuse what is wrong for every sample. `significance` checks the samples that it acts on."""
    by_sample = [definitions.of(name) for name in config.data.samples]
    names = [key.removesuffix(")") for each in by_sample for key in functions_in(each)]
    for at, text in _expressions(config, names) if names else ():
        errors = []
        for define in by_sample:
            try:
                parse(text, define=define)
                break
            except InputError as error:
                errors.append(error)
        else:
            raise InputError(str(errors[0]), at=("significance", *at))


def _expressions(config: Config, calls: list[str]) -> Iterator[tuple[KeyPath, str]]:
    for name, category in config.significance.categories.items():
        yield from ((("categories", name, "selection"), text) for text in category.selection)
    for name, systematic in config.significance.systematics.items():
        called = (text for text in systematic.weights or () if any(c in text for c in calls))
        yield from ((("systematics", name, "weights"), text) for text in called)
        for side, variation in systematic.sides.items():
            # Any other replacement may be the name of a column, whatever its characters.
            columns = [t for t in variation.columns.values() if any(c in t for c in calls)]
            for text in filter(None, [variation.weight, *columns]):
                yield ("systematics", name, side), text
