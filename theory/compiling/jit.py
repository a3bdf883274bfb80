"""How the project's Numba code is compiled and cached.

Kernels never allocate: callers hand them their workspace. That lets reference counting be
switched off, which would otherwise cost more than a step of a small chain.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, codegen, types
from numba.extending import models, overload_method, register_jitable, register_model, typeof_impl

from theory.compiling.compact import CompactCompiler
from theory.compiling.sources import fingerprint, modules_importing, sources_of

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)


# Of the fast-math flags, only these two leave NaN and inf checks working.
OPTIONS = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy", "_nrt": False}
# An option that is not given is inherited from the first caller, so even False must be.
_INNER = {
    **OPTIONS,
    "no_cfunc_wrapper": True,
    "forceinline": False,
    "pipeline_class": CompactCompiler,
}
_declared: set[tuple[type, str]] = set()  # the names of methods, for each kind of record


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(function, nogil=True, **_INNER)
    sources_of("theory"), sources_of(function.__module__.partition(".")[0])  # as they are imported
    compiled._cache = _DeferredCache(function)
    return compiled


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return register_jitable(**_INNER)(function)


def inlined(function: Function) -> Function:
    """A routine so small that a call would cost more than its body."""
    return register_jitable(**_INNER | {"forceinline": True})(function)


def spliced(function: Function) -> Function:
    """A routine whose source is pasted into its caller.

    Numba optimises a routine again inside every caller, so the layers between a kernel and a
    large potential would each add that potential's compile time.
    """
    return numba.njit(function, inline="always", **_INNER)


class _RecordType(types.NamedTuple):
    """A NamedTuple with methods. A type of its own leaves other code's tuples as they are."""

    def __bool__(self) -> bool:
        return True  # or Numba would take a record with no fields for no receiver at all


class _CalledRecordType(_RecordType):
    """Its methods are routines."""


class _InlinedRecordType(_RecordType):
    """Its methods are `inlined`."""


for _kind in _CalledRecordType, _InlinedRecordType:
    register_model(_kind)(models.TupleModel)


def compiled_methods(record: Record) -> Record:
    """Let kernels call the public methods of a NamedTuple.

    The method is chosen by the tuple's type at compile time. So one kernel serves every class
    that has the method, and still caches, which passing it a function would prevent.
    """
    return _register(record, _CalledRecordType)


def inlined_methods(record: Record) -> Record:
    """`compiled_methods`, for methods so small that a call would cost much beside their body."""
    return _register(record, _InlinedRecordType)


def spliced_method(method: Function) -> Function:
    """Mark a method of `compiled_methods` to be pasted into its caller, as `spliced` is.

    Every record's method of that name must be marked alike.
    """
    method.__dict__["spliced"] = True
    return method


def _register(record: Record, kind: type) -> Record:
    def type_of(value: Any, context: Any) -> Any:
        return kind([typeof_impl(field, context) for field in value], type(value))

    typeof_impl.register(record)(type_of)
    for name, method in vars(record).items():
        if callable(method) and not name.startswith("_") and (kind, name) not in _declared:
            _declared.add((kind, name))
            _declare_method(kind, name, method)
    return record


def _declare_method(kind: type, name: str, signature: Callable[..., Any]) -> None:
    @functools.wraps(signature)
    def choose(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name, None)

    inline = "always" if getattr(signature, "spliced", False) else "never"
    options = _INNER | {"forceinline": kind is _InlinedRecordType}
    overload_method(kind, name, jit_options=options, strict=False, inline=inline)(choose)


def cpu_features() -> str:
    """The instruction sets that kernels are compiled for, as in "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES
    return codegen.get_host_cpu_features() if chosen is None else chosen


class _DeferredCache:
    """A cache that is opened when a kernel is first called, since naming its folder takes time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened, name)

    @functools.cached_property
    def _opened(self) -> Any:
        if not (folder := _cache_folder(self._function.__module__.partition(".")[0])):
            return caching.NullCache()
        # Numba reads the folder once, so other code's setting can be put back at once.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            return _RepairingCache(self._function)
        finally:
            numba.config.CACHE_DIR = theirs


class _RepairingCache(caching.FunctionCache):
    """A cache that one process cannot spoil for the next."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Compile again where a crash or a full disk left a file cut short, or another's.

        Numba writes its index before the code, and uses the numbers of files again. So after a
        failed write the index can point to the code for other types.
        """
        try:
            compiled = super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None
        return compiled if compiled and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Leave out a user's own records: no hash covers them, and others cannot import them."""
        packages = {"theory", self._py_func.__module__.partition(".")[0]}
        if _packages_of(signature) <= packages:
            try:
                super().save_overload(signature, compiled)
            except OSError as error:
                _warn_of_no_cache(error.strerror)


@functools.cache
def _warn_of_no_cache(reason: str) -> None:
    logging.getLogger(__name__).warning(
        "compiled code cannot be cached (%s), so every run compiles it again: "
        "set NUMBA_CACHE_DIR to a writable folder",
        reason,
    )


def _packages_of(arguments: Iterable[Any]) -> set[str]:
    """The packages that define the NamedTuples among these Numba types, at any depth."""
    found = set()
    for argument in arguments:
        if isinstance(argument, types.BaseTuple):
            found |= _packages_of(argument)
        if isinstance(argument, types.BaseNamedTuple):
            found.add(argument.instance_class.__module__.partition(".")[0])
    return found


@functools.cache
def _cache_folder(package: str) -> Path | None:
    """A folder named by the package's compiled code, and by the CPU that it is compiled for.

    Numba alone misses an edit to a callee in another file.
    """
    cpu = hashlib.sha256(f"{numba.config.CPU_NAME} {cpu_features()}".encode()).hexdigest()[:8]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = Path(numba.config.CACHE_DIR or home, "rbf-learning-curves")
    try:
        root.mkdir(parents=True, exist_ok=True)
        folder = root / f"{_compiled_code(package, root)}-{cpu}"
        folder.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        _warn_of_no_cache(str(error))
        return None
    return folder


def _compiled_code(package: str, root: Path) -> str:
    """Its fingerprint. That takes a tenth of a start, so it is noted under a hash of the texts."""
    texts = sorted((sources_of("theory") | sources_of(package)).items())
    note = root / f"{hashlib.sha256(repr((package, texts)).encode()).hexdigest()[:16]}.txt"
    with contextlib.suppress(OSError):
        if code := note.read_text():
            return code
    code = fingerprint(modules_importing(__name__, within=package))
    with contextlib.suppress(OSError):  # as in a folder that another user made
        note.write_text(code)
    return code
