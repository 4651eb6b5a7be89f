"""From what users write under `files` to single tables, without opening any of them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hepclass.config.data import DataSettings, FileSettings, FriendSettings
from hepclass.errors import InputError, blaming, nearest

if TYPE_CHECKING:
    from hepclass.config.schema import Config

FORMAT_OF_SUFFIX = {
    "root": "root",
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "tsv"), "text"),
}
_LIST_SUFFIXES = (".txt", ".list", ".lst", ".files", ".filelist")
_WITH_TREE = re.compile(r"(.+\.root(?:\.\d+)?):([^:]+)")
_URL = re.compile(r"[a-zA-Z][\w+:]+://")
_REMOTE_TIMES = ("ETag", "Last-Modified", "mtime", "LastModified", "updated")


class Stamp(NamedTuple):
    """What tells whether an input has changed. A server may give a tag in place of the time."""

    name: str
    size: int | None
    time: int | str | None


@dataclass(frozen=True)
class TextLayout:
    """What the user has said about a text table. The rest is read off its first lines."""

    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    skip_rows: int = 0
    decimal: str = "."


@dataclass(frozen=True)
class Source:
    """One table: a file, and the tree in it."""

    location: str
    """An absolute path, or a URL."""
    name: str
    """As shown and stored: relative to the data folder where the user wrote it so."""
    tree: str | None = None
    layout: TextLayout = TextLayout()
    friends: tuple["Source", ...] = ()
    is_friend: bool = False
    alias: str | None = None
    """A friend's prefix."""
    ids: tuple[str, ...] = ()
    """Columns in which a friend, if it has them, must agree with its table."""
    listed_in: "Source | None" = None
    partitions: tuple[tuple[str, str], ...] = ()
    """Columns that a folder of Parquet parts keeps in its `name=value` subfolders."""

    @property
    def remote(self) -> bool:
        return is_url(self.location)

    def stamp(self) -> Stamp:
        try:
            if not self.remote:
                status = Path(self.location).stat()
                return Stamp(self.name, status.st_size, status.st_mtime_ns)
            filesystem, path = remote_filesystem(self.location)
            info = filesystem.info(path)
        except OSError as error:
            cause = error.__cause__ or error.strerror or "not found"
            raise InputError(f"{self.name} cannot be read: {cause}.") from error
        time = next((str(info[key]) for key in _REMOTE_TIMES if info.get(key)), None)
        return Stamp(self.name, info.get("size"), time)


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def remote_filesystem(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path in it."""
    import fsspec

    try:
        filesystem, path = fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        extra = " Install hepclass[xrootd]." if url.startswith("root") else ""
        raise InputError(f"{url} cannot be read: {error}.{extra}") from error
    return filesystem, path


def format_of_name(name: str) -> str | None:
    """The format that the last telling suffix stands for.

    >>> [format_of_name(name) for name in ("a.parquet.gzip", "a.root.1", "a.root.csv", "a.data")]
    ['parquet', 'root', 'text', None]
    """
    suffixes = Path(name.partition("?")[0] if is_url(name) else name).name.lower().split(".")[1:]
    return next((FORMAT_OF_SUFFIX[s] for s in reversed(suffixes) if s in FORMAT_OF_SUFFIX), None)


def find_sources(
    patterns: Iterable[str | Path],
    base: Path = Path(),
    *,
    tree: str | None = None,
    layout: TextLayout | None = None,
) -> list[Source]:
    """The tables that paths, globs, folders, URLs, `file.root:tree` and lists of them name."""
    sources = [source for pattern in patterns for source in _expand(str(pattern), base, tree)]
    _refuse_repeats(sources)
    return [replace(source, layout=layout) for source in sources] if layout else sources


def sample_sources(
    data: DataSettings, sample: str, *, files: Sequence[str] | None = None, tree: str | None = None
) -> list[Source]:
    """A sample's tables with their friends. A variation may replace its `files` and `tree`."""
    settings = data.file_settings(sample)
    try:
        patterns = files or data.samples[sample].files
        sources = find_sources(patterns, data.dir, tree=settings.tree, layout=_layout(settings))
        if tree is not None:
            sources = [replace(source, tree=tree) for source in sources]
            _refuse_without_trees(sources, tree)
        if settings.friends and (tree or (files and any(f.files for f in settings.friends))):
            raise InputError("varied files or trees cannot be paired with the nominal friends.")
        for friend in settings.friends or ():
            sources = befriended(sources, friend, data.dir, ids=data.event_id)
    except InputError as error:
        at = () if files or tree else ("data", "samples", sample, "files")
        raise InputError(f"sample {sample!r}: {error}", at=at) from error
    return sources


def stamps(sources: Iterable[Source]) -> list[Stamp]:
    """One stamp per file, friends and lists of files included."""
    tables = [each for source in sources for each in (source, *source.friends)]
    files = {each.location: each for table in tables for each in (table, table.listed_in) if each}
    return [source.stamp() for source in files.values()]


def input_stamps(config: "Config") -> dict[str, list[Stamp]]:
    return {name: stamps(sample_sources(config.data, name)) for name in config.data.samples}


def varied_stamps(config: "Config") -> list[Stamp]:
    """The stamps of the files that systematics read in place of the nominal ones."""
    found = []
    for name, systematic in config.significance.systematics.items():
        for side, variation in (("up", systematic.up), ("down", systematic.down)):
            files = variation.files if variation and variation.files else []
            with blaming("significance", "systematics", name, side, "files"):
                for patterns in files.values() if isinstance(files, dict) else [files]:
                    found += stamps(find_sources(patterns, config.data.dir))
    return found


def _refuse_without_trees(sources: Iterable[Source], tree: str) -> None:
    for source in sources:
        if format_of_name(source.name) in ("parquet", "text"):
            raise InputError(f"{source.name} is not a ROOT file, so it has no tree {tree!r}.")


def _layout(settings: FileSettings) -> TextLayout:
    columns = None if settings.columns is None else tuple(settings.columns)
    return TextLayout(settings.delimiter, columns, settings.skip_rows or 0, settings.decimal or ".")


def befriended(
    sources: list[Source], friend: FriendSettings, base: Path, *, ids: Sequence[str] = ()
) -> list[Source]:
    if friend.files:
        friends = find_sources(friend.files, base, tree=friend.tree)
    else:
        friends = [Source(source.location, source.name, friend.tree) for source in sources]
    if len(friends) != len(sources):
        raise InputError(
            f"{len(sources)} files cannot be paired with the {len(friends)} friend files in "
            f"{', '.join(friend.files)}."
        )
    friends = [
        replace(each, is_friend=True, alias=friend.alias, ids=tuple(ids)) for each in friends
    ]
    return [
        replace(source, friends=(*source.friends, other))
        for source, other in zip(sources, friends, strict=True)
    ]


def _expand(pattern: str, base: Path, tree: str | None, *, listed: bool = False) -> list[Source]:
    if with_tree := _WITH_TREE.fullmatch(pattern):
        pattern, tree = with_tree.groups()
    pattern = os.path.expandvars(pattern).removeprefix("file://")
    if is_url(pattern):
        return [Source(url, url, tree) for url in _matching_urls(pattern)]
    sources = []
    for name in _matching_names(os.path.expanduser(pattern), base):  # noqa: PTH111
        path = (base / name).absolute()
        if path.is_dir():
            sources += _parts(path, name, tree)
        elif not listed and (lines := _listed_patterns(path)):
            sources += _expand_list(lines, name, base, tree)
        else:
            sources.append(Source(str(path), name, tree))
    return sources


def _matching_names(pattern: str, base: Path) -> list[str]:
    path = base / pattern
    if os.path.exists(path):  # noqa: PTH110  Path.exists raises on a name that is too long.
        return [pattern]
    if names := glob.glob(pattern, root_dir=base, recursive=True):  # noqa: PTH207
        return sorted(names, key=natural_order)
    there = os.listdir(path.parent) if os.path.isdir(path.parent) else []  # noqa: PTH112, PTH208
    problem = f"no file matches {path}" if glob.has_magic(pattern) else f"{path} does not exist"
    raise InputError(f"{problem}.{nearest(path.name, sorted(there))}")


def _matching_urls(url: str) -> list[str]:
    if "*" not in url and not url.endswith("/"):
        return [url]
    filesystem, path = remote_filesystem(url + "*" * url.endswith("/"))
    try:
        found = [filesystem.unstrip_protocol(each) for each in filesystem.glob(path)]
    except Exception as error:  # Each protocol has errors of its own.
        raise InputError(f"{url} cannot be listed: {error}.") from error
    urls = [each for each in found if format_of_name(each) or not url.endswith("/")]
    if not urls:
        raise InputError(f"no file matches {url}.")
    return sorted(urls, key=natural_order)


def _parts(folder: Path, name: str, tree: str | None) -> list[Source]:
    """The Parquet parts in a folder, without the markers and checksums that writers leave."""
    sources = []
    for path in sorted(folder.rglob("*"), key=lambda path: natural_order(str(path))):
        inner = path.relative_to(folder)
        hidden = any(part[0] in "._" for part in inner.parts)
        if format_of_name(path.name) == "parquet" and not hidden and path.is_file():
            pairs = (part.partition("=") for part in inner.parts[:-1] if "=" in part)
            partitions = tuple((key, value) for key, _, value in pairs)
            sources.append(Source(str(path), str(name / inner), tree, partitions=partitions))
    if not sources:
        raise InputError(
            f"{folder} is a folder without Parquet parts. For other files, write a glob such as "
            f"{str(Path(name) / '*.root')!r}."
        )
    return sources


def _listed_patterns(path: Path) -> list[str]:
    """The lines of a text file that lists files; none if it is a table instead."""
    if path.suffix.lower() not in _LIST_SUFFIXES:
        return []
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = _content(file)
            first = next(lines, "")
            named = is_url(first) or format_of_name(first.partition(":")[0]) is not None
            if named or os.path.exists(path.parent / first):  # noqa: PTH110
                return [first, *lines] if first else []
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}.") from error
    return []


def _content(lines: Iterable[str]) -> Iterator[str]:
    return (text for line in lines if (text := line.strip()) and not text.startswith("#"))


def _expand_list(lines: list[str], name: str, base: Path, tree: str | None) -> list[Source]:
    """Relative paths in a list start from the list's own folder."""
    folder = Path(name).parent
    try:
        found = [each for line in lines for each in _expand(line, base / folder, tree, listed=True)]
    except InputError as error:
        raise InputError(f"in the list {name}: {error}") from error
    listing = Source(str((base / name).absolute()), name)
    return [
        replace(each, name=each.name if each.remote else str(folder / each.name), listed_in=listing)
        for each in found
    ]


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts part.9 before part.10."""
    return [int(text) if odd % 2 else text for odd, text in enumerate(re.split(r"(\d+)", name))]


def _refuse_repeats(sources: Sequence[Source]) -> None:
    seen: dict[str, list[Source]] = {}
    for source in sources:
        file = source.location if source.remote else os.path.realpath(source.location)
        has_trees = format_of_name(source.name) in ("root", None)
        for other in seen.setdefault(file, []):
            if not has_trees or None in (source.tree, other.tree) or source.tree == other.tree:
                alias = "" if other.name == source.name else f" (also as {other.name})"
                raise InputError(
                    f"{source.name} is listed twice{alias}, so its events would count twice."
                )
        seen[file].append(source)
