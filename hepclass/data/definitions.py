"""What names stand for in a sample's expressions: its aliases, corrections and luminosity mask."""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hepclass.config.data import CorrectionSettings, DataSettings
from hepclass.data.remote import request
from hepclass.data.sources import Source, find_sources
from hepclass.errors import InputError, KeyPath, blaming, nearest, require_known
from hepclass.expressions.corrections import correction
from hepclass.expressions.file_functions import FileFunction, function_key
from hepclass.expressions.functions import is_built_in
from hepclass.expressions.lumi_mask import LARGEST_BLOCK, LARGEST_RUN
from hepclass.files import digest

LUMI_MASK = "lumi_mask"


class DefinitionFiles:
    """The corrections and the golden JSON of a config. Each file is read once."""

    def __init__(self, data: DataSettings) -> None:
        self._data = data
        self._documents: dict[str, Any] = {}
        self._own: dict[str | None, dict[str, FileFunction]] = defaultdict(dict)
        for sample, name, settings, at in _declared(data):
            with blaming(*at):
                if name == LUMI_MASK or is_built_in(name):
                    raise InputError(f"{name} is a built-in function. Choose another name.")
                self._own[sample][function_key(name)] = self._correction(settings)
        self._common = self._own.pop(None, {})
        with blaming("data", LUMI_MASK):
            self._mask = {function_key(LUMI_MASK): self._lumi_mask()} if data.lumi_mask else {}
        self._documents.clear()

    def of(self, sample: str | None) -> dict[str, str | FileFunction]:
        """A sample's definitions, or the common ones.

        The common expressions must parse, so they have the corrections of single samples too.
        """
        data = self._data
        if sample is None:
            anyones = {key: each for own in self._own.values() for key, each in own.items()}
            return {**data.define, **anyones, **self._common}
        own = data.samples[sample]
        mask = {} if own.simulated else self._mask
        return {**data.define, **own.define, **self._common, **self._own.get(sample, {}), **mask}

    @property
    def contents(self) -> dict[str, str]:
        """Of all the functions, by checksum."""
        groups = (self._common, self._mask, *self._own.values())
        return {each.checksum: each.content for group in groups for each in group.values()}

    def _correction(self, settings: CorrectionSettings) -> FileFunction:
        source = _one_file(settings.file, self._data.dir)
        if source.location not in self._documents:
            self._documents[source.location] = _read_json(source)
        try:
            name, part = _extract(self._documents[source.location], settings.name, source.name)
            function = _function("correction", [source], part, name)
            correction(function)
        except (AttributeError, LookupError, TypeError) as error:
            raise InputError(f"{source.name} is not a correctionlib file ({error}).") from error
        return function

    def _lumi_mask(self) -> FileFunction:
        sources = _mask_files(self._data)
        ranges = sorted({each for source in sources for each in _certified_ranges(source)})
        return _function("lumi_mask", sources, ranges)


def definition_files(data: DataSettings) -> dict[str, list[Source]]:
    """The files to watch for changes, under names that the report shows beside the samples'."""
    corrections = {}
    for _, _, settings, at in _declared(data):
        with blaming(*at):
            corrections[settings.file] = _one_file(settings.file, data.dir)
    with blaming("data", LUMI_MASK):
        found = {"(corrections)": list(corrections.values()), "(lumi_mask)": _mask_files(data)}
    return {name: sources for name, sources in found.items() if sources}


def mask_cuts(data: DataSettings, sample: str) -> list[str]:
    """The cut on certified luminosity blocks, if the sample is made of collision data."""
    mask = data.lumi_mask
    if mask is None or data.samples[sample].simulated:
        return []
    return [f"{LUMI_MASK}({mask.run}, {mask.block})"]


def _declared(data: DataSettings) -> Iterator[tuple[str | None, str, CorrectionSettings, KeyPath]]:
    """Each correction's sample (None if it is common), name, settings and config key."""
    own = [(sample, each.corrections) for sample, each in data.samples.items()]
    for sample, declared in [(None, data.corrections), *own]:
        at = ("data",) if sample is None else ("data", "samples", sample)
        for name, settings in declared.items():
            yield sample, name, settings, (*at, "corrections", name)


def _mask_files(data: DataSettings) -> list[Source]:
    return find_sources(data.lumi_mask.files, data.dir) if data.lumi_mask else []


def _one_file(pattern: str, folder: Path) -> Source:
    first, *others = find_sources([pattern], folder)
    if others:
        raise InputError(f"{pattern} matches both {first.name} and {others[0].name}. Name one.")
    return first


def _function(kind: Any, sources: list[Source], content: Any, name: str = "") -> FileFunction:
    text, files = json.dumps(content, separators=(",", ":")), tuple(s.name for s in sources)
    return FileFunction(kind=kind, name=name, files=files, checksum=digest(text), content=text)


def _read_json(source: Source) -> Any:
    try:
        if source.remote:
            stored = request(source.location, lambda filesystem, path: filesystem.cat_file(path))
        else:
            stored = Path(source.location).read_bytes()
        return json.loads(gzip.decompress(stored) if source.name.endswith(".gz") else stored)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(f"{source.name} cannot be read as JSON: {error}.") from error


def _extract(document: Any, name: str | None, file: str) -> tuple[str, dict[str, Any]]:
    """A correction's name, and a document with only what it needs. Some files hold hundreds."""
    if not isinstance(document, dict) or document.get("schema_version") != 2:
        raise InputError(f"{file} is not a correctionlib file: it has no `schema_version` 2.")
    simple = {each["name"]: each for each in document["corrections"]}
    compound = {each["name"]: each for each in document.get("compound_corrections") or ()}
    known = [*simple, *compound]
    if name is None and len(known) == 1:
        name = known[0]
    if name is None:
        raise InputError(f"{file} has {len(known)} corrections. Give a `name`.{nearest('', known)}")
    require_known(name, known, f"{file} has no correction {name!r}.")
    if name in simple:
        return name, {"schema_version": 2, "corrections": [simple[name]]}
    stack = [simple[each] for each in dict.fromkeys(compound[name]["stack"])]
    part = {"schema_version": 2, "corrections": stack, "compound_corrections": [compound[name]]}
    return name, part


def _certified_ranges(source: Source) -> Iterator[tuple[int, int, int]]:
    """(run, first block, last block) from a golden JSON."""
    document = _read_json(source)
    problem = f'{source.name} is not a golden JSON, such as {{"315257": [[1, 88], [91, 92]]}}'
    if not isinstance(document, dict) or not any(document.values()):
        raise InputError(f"{problem}: it lists no luminosity blocks by run.")
    for run, ranges in document.items():
        if not (run.isdecimal() and int(run) <= LARGEST_RUN):
            raise InputError(f"{problem}: {run!r} is not a run number.")
        for each in ranges if isinstance(ranges, list) else [ranges]:
            is_pair = isinstance(each, list) and [type(end) for end in each] == [int, int]
            if not (is_pair and 0 <= each[0] <= each[1]):
                raise InputError(f"{problem}: run {run} has {each!r} in place of [first, last].")
            yield int(run), min(each[0], LARGEST_BLOCK + 1), min(each[1], LARGEST_BLOCK)
