"""Compiling and caching numba kernels."""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import entrypoints
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# numba loads its extensions, such as awkward's, outside its lock. A second thread that compiled
# meanwhile would find numba's tables half filled, and fail.
entrypoints.init_all = global_compiler_lock(entrypoints.init_all)


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL, so that plain threads run it in parallel."""
    # numba watches only the kernel's own file, but it names its cache files after the function.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    compiled = numba.njit(nogil=True, error_model="numpy")
    try:
        cached = numba.njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written to.
        return cast(Function, compiled(function))
    if not numba.config.DISABLE_JIT:
        _survive_cache_errors(cached)
    return cast(Function, cached)


def subkernel(function: Function) -> Function:
    """A function that only kernels call. With no entry from Python, it compiles much sooner."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def _survive_cache_errors(dispatcher: Any) -> None:
    compile_once = dispatcher.compile

    def compile_despite_cache(signature: Any) -> Any:
        try:
            return compile_once(signature)
        except OSError:  # The cache folder is full. The code is compiled, and only not saved.
            pass
        except (UnpicklingError, EOFError):  # A cache file was cut short.
            dispatcher.recompile()
        return compile_once(signature)

    dispatcher.compile = compile_despite_cache


def _source_digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from its own package."""
    found, unread = {module}, [module]
    while unread:
        new = _imports(unread.pop()) - found
        found |= new
        unread += new
    return sha256(b"".join(_source(name) for name in sorted(found))).hexdigest()[:16]


@cache
def _source(module: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module])).read_bytes()


@cache
def _imports(module: str) -> set[str]:
    names = set()
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.ImportFrom):
            names |= {f"{statement.module}.{each.name}" for each in statement.names}
            names.add(str(statement.module))
        elif isinstance(statement, ast.Import):
            names |= {each.name for each in statement.names}
    package = module.partition(".")[0] + "."
    return {name for name in names if name.startswith(package) and name in sys.modules}
