"""Expanding the paths, globs, URLs and lists under `files` into single tables."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hepclass.config.data import DataSettings, FileSettings, FriendSettings
from hepclass.data.remote import is_pattern, matching_urls, request
from hepclass.errors import InputError, blaming, nearest, prefixed
from hepclass.files import expand_variables
from hepclass.urls import is_url, public_url, split_query, split_tree, without_credentials

FORMAT_OF_SUFFIX = {
    "root": "root",
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("feather", "arrow"), "feather"),
    **dict.fromkeys(("csv", "tsv"), "text"),
}
_LIST_SUFFIXES = (".txt", ".list", ".lst", ".files", ".filelist")
_REMOTE_TIMES = ("ETag", "Last-Modified", "mtime", "LastModified", "updated")


class Stamp(NamedTuple):
    """A file's size and time, to detect changes. A server may give a tag in place of the time."""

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
    """As shown and stored: relative to the data folder where the user wrote it so, and
    without a URL's secrets."""
    tree: str | None = None
    layout: TextLayout = TextLayout()
    friends: tuple["Source", ...] = ()
    is_friend: bool = False
    alias: str | None = None
    """A friend's prefix."""
    ids: tuple[str, ...] = ()
    """Columns in which a friend, if it has them, must agree with its table."""
    ordered_like: "Source | None" = None
    """For a varied tree with the nominal friends: the nominal tree, whose events it must have."""
    listed_in: "Source | None" = None
    partitions: tuple[tuple[str, str], ...] = ()
    """Columns that a folder of Parquet parts keeps in its `name=value` subfolders."""

    @property
    def remote(self) -> bool:
        return is_url(self.location)

    @cached_property
    def place(self) -> str:
        """The same for all spellings of one file. It is never shown or stored."""
        return (without_credentials if self.remote else os.path.realpath)(self.location)

    def stamp(self) -> Stamp:
        if self.remote:
            info = request(self.location, lambda filesystem, path: filesystem.info(path))
            time = next((str(info[key]) for key in _REMOTE_TIMES if info.get(key)), None)
            return Stamp(self.name, info.get("size"), time)
        try:
            status = Path(self.location).stat()
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from error
        return Stamp(self.name, status.st_size, status.st_mtime_ns)


def format_of_name(name: str) -> str | None:
    """The format that the last known suffix stands for.

    >>> [format_of_name(name) for name in ("a.parquet.gzip", "a.root.1", "a.root.csv", "a.data")]
    ['parquet', 'root', 'text', None]
    """
    suffixes = Path(split_query(name)[0] if is_url(name) else name).name.lower().split(".")[1:]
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
    sources = _with_distinct_names(sources)
    return [replace(source, layout=layout) for source in sources] if layout else sources


def sample_sources(
    data: DataSettings,
    sample: str,
    *,
    files: Sequence[str] | None = None,
    tree: str | None = None,
    friends: Sequence[FriendSettings] | None = None,
) -> list[Source]:
    """A sample's tables with their friends. A variation may replace any of the three."""
    settings, varied = data.file_settings(sample), files or tree or friends
    key = () if varied else ("data", "samples", sample, "files")
    with blaming(*key), prefixed(f"sample {sample!r}"):
        patterns = files or data.samples[sample].files
        sources = find_sources(patterns, data.dir, tree=settings.tree, layout=_layout(settings))
        nominal = sources
        if tree is not None:
            sources = [replace(source, tree=tree) for source in sources]
            _refuse_without_trees(sources, tree)
        if friends is None and (friends := settings.friends):
            if files and any(each.files for each in friends):
                raise InputError(
                    "varied files cannot be paired with the nominal friends. Give the variation "
                    "its own `friends`."
                )
            if tree:
                ids = tuple(data.event_id)
                pairs = zip(sources, nominal, strict=True)
                sources = [replace(own, ordered_like=replace(it, ids=ids)) for own, it in pairs]
        for friend in friends or ():
            sources = with_friends(sources, friend, data.dir, ids=data.event_id)
    return sources


def table_names(sources: Sequence[Source]) -> list[str]:
    """With their trees where one file gives several, so that file and entry find an event."""
    names = [source.name for source in sources]
    if len(set(names)) == len(names):
        return names
    return [f"{each.name}:{each.tree}" if each.tree else each.name for each in sources]


def files_of(sources: Iterable[Source]) -> list[Source]:
    """Each file once, friends and lists of files included."""
    tables = [each for source in sources for each in (source, *source.friends)]
    files = {each.location: each for table in tables for each in (table, table.listed_in) if each}
    return list(files.values())


def _refuse_without_trees(sources: Iterable[Source], tree: str) -> None:
    for source in sources:
        if format_of_name(source.name) not in ("root", None):
            raise InputError(f"{source.name} is not a ROOT file, so it has no tree {tree!r}.")


def _layout(settings: FileSettings) -> TextLayout:
    columns = None if settings.columns is None else tuple(settings.columns)
    return TextLayout(settings.delimiter, columns, settings.skip_rows or 0, settings.decimal or ".")


def with_friends(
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
    pattern, own_tree = split_tree(pattern)
    tree = own_tree or tree
    pattern = expand_variables(pattern).removeprefix("file://")
    if is_url(pattern):
        return [Source(url, public_url(url), tree) for url in _matching_urls(pattern)]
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
    if not is_pattern(url):
        return [url]
    folder = split_query(url)[0].endswith("/")
    urls = [each for each in matching_urls(url) if format_of_name(each) or not folder]
    if not urls:
        raise InputError(f"no file matches {public_url(url)}.")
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
            lines = (text for line in file if (text := line.strip()) and not text.startswith("#"))
            first = next(lines, "")
            named = is_url(first) or format_of_name(first.partition(":")[0]) is not None
            if named or os.path.exists(path.parent / first):  # noqa: PTH110
                return [first, *lines] if first else []
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}.") from error
    return []


def _expand_list(lines: list[str], name: str, base: Path, tree: str | None) -> list[Source]:
    """Relative paths in a list start from the list's own folder."""
    folder = Path(name).parent
    with prefixed(f"in the list {name}"):
        found = [each for line in lines for each in _expand(line, base / folder, tree, listed=True)]
    listing = Source(str((base / name).absolute()), name)
    return [
        replace(each, name=each.name if each.remote else str(folder / each.name), listed_in=listing)
        for each in found
    ]


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts part.9 before part.10."""
    return [int(text) if odd % 2 else text for odd, text in enumerate(re.split(r"(\d+)", name))]


def _overlap(one: Source, other: Source) -> bool:
    """Whether they name one tree. Either may be a glob."""
    first, second = (str(each.tree).strip("/") for each in (one, other))
    return first == second or fnmatchcase(first, second) or fnmatchcase(second, first)


def _refuse_repeats(sources: Sequence[Source]) -> None:
    seen: dict[str, list[Source]] = {}
    for source in sources:
        has_trees = format_of_name(source.name) in ("root", None)
        for other in seen.setdefault(source.place, []):
            if not has_trees or None in (source.tree, other.tree) or _overlap(source, other):
                alias = "" if other.name == source.name else f" (also as {other.name})"
                raise InputError(
                    f"{source.name} is listed twice{alias}, so its events would count twice."
                )
        seen[source.place].append(source)


def _with_distinct_names(sources: Sequence[Source]) -> list[Source]:
    """URLs that differ only in what is not shown are numbered."""
    numbers: dict[str, dict[str, int]] = {}
    named = []
    for source in sources:
        places = numbers.setdefault(source.name, {})
        number = places.setdefault(source.place, len(places) + 1) if source.remote else 1
        named.append(replace(source, name=f"{source.name}?#{number}") if number > 1 else source)
    return named
