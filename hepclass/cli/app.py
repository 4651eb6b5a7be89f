"""The `hepclass` command."""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from traceback import format_exception
from typing import Annotated

import typer

from hepclass import __version__
from hepclass.commands import COMMANDS
from hepclass.commands.options import DebugOption, with_options
from hepclass.errors import HepclassError
from hepclass.urls import public_text

# Plain help, because rich's takes longer to import than everything else in `--help`.
app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    _module = import_module(f"hepclass.commands.{_name}.options")
    app.command(_name, cls=getattr(_module, "Command", None))(with_options(getattr(_module, _name)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hepclass {__version__}")
        raise typer.Exit


@app.callback()
def _hepclass(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
    debug: DebugOption = False,
) -> None:
    """From ntuples and one YAML file to classifiers, ROC tables and a significance.

    \b
    Examples:
      hepclass demo try-it
      hepclass init --signal sig.root --background bkg.root -o analysis.yaml
      hepclass run analysis.yaml
    """


def main() -> None:
    # Importing numba and pyarrow creates millions of live objects. Scanning them is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _prepare_streams()
    try:
        try:
            app()
        finally:
            _flush_results()
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C. Outputs are safe, so do not wait for running folds.
            os._exit(130)
        raise
    except BrokenPipeError:  # The reader closed the pipe, as `head` does.
        sys.exit(1)
    except Exception as error:
        if "--debug" in sys.argv:
            print(public_text("".join(format_exception(error))), end="", file=sys.stderr)
        print(f"error: {public_text(_message(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, HepclassError) else 1)


def _prepare_streams() -> None:
    """Replace closed streams by /dev/null, and escape characters that a stream cannot encode."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
        if mode == "w" and isinstance(stream := getattr(sys, name), TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _flush_results() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Python would flush again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error.__context__, OSError):  # Otherwise it is reported already.
            raise


def _message(error: Exception) -> str:
    if isinstance(error, HepclassError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (--debug shows the traceback)"
