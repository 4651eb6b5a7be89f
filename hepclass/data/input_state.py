"""Detecting changes to the input files, between commands and during one."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from xxhash import xxh3_64

from hepclass.config.schema import Config
from hepclass.data.definitions import definition_files
from hepclass.data.sources import Source, Stamp, files_of, find_sources, sample_sources
from hepclass.errors import HepclassError, InputError, blaming
from hepclass.files import digest

Files = dict[str, list[Source]]

_SAMPLED_BLOCKS, _BLOCK_BYTES = 8, 2**14


def nominal_files(config: Config) -> Files:
    tables = {name: files_of(sample_sources(config.data, name)) for name in config.data.samples}
    return tables | definition_files(config.data)


def varied_files(config: Config) -> Files:
    """The files that systematics read in place of the nominal ones."""
    found = []
    for name, systematic in config.significance.systematics.items():
        for side, variation in systematic.sides.items():
            files = variation.files or []
            lists = [*files.values()] if isinstance(files, dict) else [files]
            with blaming("significance", "systematics", name, side, "files"):
                for patterns in [*lists, *(each.files for each in variation.friends or ())]:
                    found += files_of(find_sources(patterns, config.data.dir))
    return {"(variations)": found} if found else {}


class InputState:
    """A snapshot of the input files. Iterating gives two hashes, to compare with stored ones.

    The first matches only the very same files (inodes). The second also matches after a copy or
    a move of the whole analysis: it covers each path from the output folder, and samples of each
    file's bytes. It opens every file, so it is only computed when needed.
    """

    def __init__(
        self, find: Callable[[], Files], output: Path, base: "InputState | None" = None
    ) -> None:
        self._find, self._output, self._base = find, output, base
        own = find()
        stamps = {name: [each.stamp() for each in files] for name, files in own.items()}
        self.files: Files = (base.files if base else {}) | own
        self.stamps: dict[str, list[Stamp]] = (base.stamps if base else {}) | stamps
        self._own = [each for files in own.values() for each in files]
        self._identities = [_identity(each) for each in self._own]

    def including(self, find: Callable[[], Files]) -> "InputState":
        """These files as they were found, and further ones as they are now."""
        return InputState(find, self._output, self)

    def __iter__(self) -> Iterator[str]:
        inherited = iter(self._base or ())
        yield digest([next(inherited, None), self._identities])
        yield digest([next(inherited, None), self._content_hashes])

    def require_unchanged(self) -> None:
        """Refuse a result that may have been read in part from other files."""
        if self._base:
            self._base.require_unchanged()
        try:
            now = InputState(self._find, self._output, self._base)
        except InputError as error:
            raise HepclassError(f"an input changed while it was being read: {error}") from error
        before, after = (
            {stamp for own in state.stamps.values() for stamp in own} for state in (self, now)
        )
        changed = {stamp.name for stamp in before ^ after}
        if not changed and now._identities != self._identities:
            pairs = zip(self._own, self._content_hashes, now._content_hashes, strict=False)
            changed = {source.name for source, then, later in pairs if then != later}
        if changed:
            raise HepclassError(
                f"{min(changed)} changed while it was being read, so the result was not kept. "
                "Run the command again when the inputs are complete."
            )

    @cached_property
    def _content_hashes(self) -> list[str]:
        output = self._output.resolve()
        return [
            each.place if each.remote else os.path.relpath(each.place, output) + _sample_of(each)
            for each in self._own
        ]


def _identity(source: Source) -> str:
    if source.remote:
        return source.place
    status = Path(source.location).stat()
    return f"{source.place} {status.st_ino} {status.st_ctime_ns}"


def _sample_of(source: Source) -> str:
    """A hash of blocks from the start to the end. Most analyses read only a part of each file."""
    content = xxh3_64()
    try:
        with Path(source.location).open("rb", buffering=0) as file:
            last = max(0, file.seek(0, os.SEEK_END) - _BLOCK_BYTES)
            for start in sorted(
                {last * k // (_SAMPLED_BLOCKS - 1) for k in range(_SAMPLED_BLOCKS)}
            ):
                file.seek(start)
                content.update(file.read(_BLOCK_BYTES))
    except OSError as error:
        raise InputError(f"{source.name} cannot be read: {error.strerror}.") from error
    return content.hexdigest()
