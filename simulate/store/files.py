"""Changing a folder's files so that a crash, or a second process, loses nothing."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from simulate.common.errors import RunFolderError


@contextlib.contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system frees the lock however this one ends."""
    try:
        held = filelock.FileLock(folder / ".lock", fallback_to_soft=False).acquire(timeout=0)
    except filelock.Timeout:
        raise RunFolderError(f"{folder} is in use by another process: let it finish") from None
    except OSError as error:
        raise RunFolderError(
            f"{folder} cannot be locked ({error.strerror}): "
            "use a writable folder, on a file system that has locks enabled"
        ) from None
    with held:
        yield


def write(path: Path, content: bytes) -> None:
    """Write, then rename. The draft's name starts with a dot, which Parquet readers skip."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def remove(folder: Path, names: list[str]) -> None:
    """Delete these files, but nothing outside `folder`, whatever the names say."""
    for path in (folder / name for name in names):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)


def move_into(folder: Path, path: Path) -> Path:
    """Move a file into `folder`, under a name that no file there has."""
    folder.mkdir(exist_ok=True)
    names = (folder / f"{path.parent.name}-{number}-{path.name}" for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def as_text(path: str | os.PathLike[str]) -> str:
    """A file's name for a page or a table. Bytes that are not UTF-8 are shown by their codes."""
    return os.fsencode(path).decode(errors="backslashreplace")
