"""How the project's Numba code is compiled and cached.

Kernels never allocate: callers hand them their workspace. That lets reference counting be
switched off, which would otherwise cost more than a step of a small chain.
"""

import functools
import hashlib
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import types
from numba.extending import models, overload_method, register_jitable, register_model, typeof_impl

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)

# Of the fast-math flags, only these two leave NaN and inf checks working.
OPTIONS = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy", "_nrt": False}
_INNER = {**OPTIONS, "no_cfunc_wrapper": True}
_method_names: set[str] = set()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = _cache_folder(function.__module__.partition(".")[0])
    # Numba reads the folder when it decorates, so other code's setting can be put back at once.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit(function, nogil=True, cache=folder is not None, **_INNER)
    finally:
        numba.config.CACHE_DIR = theirs


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return register_jitable(**_INNER)(function)


def inlined(function: Function) -> Function:
    """A routine so small that a call would cost more than its body."""
    return register_jitable(forceinline=True, **_INNER)(function)


def spliced(function: Function) -> Function:
    """A routine whose source is pasted into its caller.

    Numba optimises a routine again inside every caller, so the layers between a kernel and a
    large potential would each add that potential's compile time.
    """
    return numba.njit(function, inline="always", **_INNER)


class _RecordType(types.NamedTuple):
    """A NamedTuple with methods. A type of its own leaves other code's tuples as they are."""


register_model(_RecordType)(models.TupleModel)


def _record_type(value: Any, context: Any) -> _RecordType:
    return _RecordType([typeof_impl(field, context) for field in value], type(value))


def compiled_methods(record: Record) -> Record:
    """Let kernels call the public methods of a NamedTuple.

    The method is chosen by the tuple's type at compile time. So one kernel serves every class
    that has the method, and still caches, which passing it a function would prevent.
    """
    typeof_impl.register(record)(_record_type)
    for name, method in vars(record).items():
        if callable(method) and not name.startswith("_") and name not in _method_names:
            _method_names.add(name)
            _declare_method(name, method)
    return record


def _declare_method(name: str, signature: Callable[..., Any]) -> None:
    @functools.wraps(signature)
    def choose(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name, None)

    overload_method(_RecordType, name, jit_options=_INNER, strict=False)(choose)


@functools.cache
def source_hash(package: str) -> str:
    """A hash of the Python sources of `package` and of `theory`, on which it builds."""
    digest = hashlib.sha256()
    for name in sorted({"theory", package}):
        root = Path(str(sys.modules[name].__file__)).parent
        for path in sorted(root.rglob("*.py")):
            digest.update(path.relative_to(root).as_posix().encode())
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


@functools.cache
def _cache_folder(package: str) -> Path | None:
    """A folder named by the sources: Numba alone misses an edit to a callee in another file."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(numba.config.CACHE_DIR or home, "rbf-learning-curves", source_hash(package))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warnings.warn(
            f"compiled code cannot be cached ({error}), so every run compiles it again: "
            "set NUMBA_CACHE_DIR to a writable folder",
            stacklevel=1,
        )
        return None
    return folder
