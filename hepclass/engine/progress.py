"""Progress and warnings, on stderr: bars on a terminal, plain lines in a batch log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_LOG_LINES = 15


class Progress:
    """Prints notes, warnings and progress. `quiet` keeps only the warnings."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.quiet = quiet
        self._warned: set[str] = set()
        self._drawing = False

    def note(self, message: str) -> None:
        if not self.quiet:
            print(message, file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        """Print a warning, unless the same one was printed before."""
        if message not in self._warned:
            self._warned.add(message)
            print(f"warning: {message}", file=sys.stderr, flush=True)

    def track(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
        """Yield the items, and show how many are done."""
        if self.quiet or self._drawing:
            return iter(items)
        show = self._with_bar if sys.stderr.isatty() else self._with_lines
        return show(items, label, total)

    def _with_bar(self, items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
        )
        self._drawing = True
        try:
            with progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            ) as bar:
                yield from bar.track(items, total, description=label)
        finally:
            self._drawing = False

    def _with_lines(self, items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
        self.note(label)
        last = time.monotonic()
        for done, item in enumerate(items, 1):
            if time.monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
                self.note(f"{label}: {done}" + (f" of {total}" if total else ""))
                last = time.monotonic()
            yield item
