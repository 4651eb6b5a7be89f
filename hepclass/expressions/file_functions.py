"""Functions that a config reads from files: corrections, and the luminosity mask."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from hepclass.config.base import Settings


class FileFunction(Settings):
    """A function that carries its data, so that workers and model files do not need the file."""

    kind: Literal["correction", "lumi_mask"]
    name: str = ""
    """A correction's name in its file."""
    files: tuple[str, ...]
    checksum: str
    content: str = Field(default="", exclude=True, repr=False)
    """JSON text. It can be large, so whoever stores a function stores this once, by `checksum`."""

    def __str__(self) -> str:
        return f"{self.name or 'the runs'} in {', '.join(self.files)}"


# What names stand for: `NAME` for the text of an alias, and `NAME()` for a function from a file.
Definitions = Mapping[str, str | FileFunction]


def function_key(name: str) -> str:
    """The key among the definitions. A column or an alias may have the same name."""
    return f"{name}()"


def functions_in(define: Definitions) -> dict[str, FileFunction]:
    """The definitions without the aliases."""
    return {key: each for key, each in define.items() if isinstance(each, FileFunction)}


def with_contents(define: Definitions, contents: Mapping[str, str]) -> Definitions:
    """Definitions that were stored, with each function's content from its checksum."""
    filled = {
        key: each.model_copy(update={"content": contents[each.checksum]})
        for key, each in functions_in(define).items()
    }
    return {**define, **filled}
