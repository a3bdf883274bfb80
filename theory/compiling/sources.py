"""Fingerprints of the project's own code, which name compile caches and the makers of samples.

A fingerprint is taken from syntax trees, so comments, docstrings and layout do not change it.
"""

import ast
import functools
import hashlib
import importlib.util
import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

_parsing = threading.Lock()  # Python 3.11 raises SystemError if two threads parse at once


class _Module(NamedTuple):
    syntax: str
    imports: list[str]  # dotted names, of which some are not modules


def fingerprint(modules: Iterable[str], *, ignoring: Collection[str] = ()) -> str:
    """A hash of these modules, and of all that they import from their packages or `theory`.

    The modules and packages in `ignoring` are left out, with whatever only they import.
    """
    waiting = list(modules)
    packages = {"theory", *(name.partition(".")[0] for name in waiting)}
    found: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        is_ignored = any(f"{name}.".startswith(f"{each}.") for each in ignoring)
        if name in found or is_ignored or name.partition(".")[0] not in packages:
            continue
        if module := _parse(name):
            found[name] = module.syntax
            waiting += module.imports
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:16]


def modules_importing(module: str, *, within: str) -> list[str]:
    """The modules of the package `within` that have a line `from <module> import`."""
    line = f"from {module} import".encode()
    return [name for name, text in sources_of(within).items() if line in text]


@functools.cache
def sources_of(package: str) -> dict[str, bytes]:
    """Each module's text, as it was when this was first asked. A later edit is not what runs."""
    found = importlib.util.find_spec(package)
    assert found and found.origin
    root = Path(found.origin).parent
    names = {path: path.relative_to(root.parent).with_suffix("") for path in root.rglob("*.py")}
    return {
        ".".join(name.parts).removesuffix(".__init__"): path.read_bytes()
        for path, name in names.items()
    }


@functools.cache
def _parse(name: str) -> _Module | None:
    text = sources_of(name.partition(".")[0]).get(name)
    if text is None:
        return None
    imports: list[str] = []
    return _Module(_spell(syntax_tree(text), imports), imports)


def syntax_tree(text: str | bytes, mode: str = "exec") -> ast.AST:
    """`ast.parse`, from any thread."""
    with _parsing:
        return ast.parse(text, mode=mode)


def _spell(node: object, imports: list[str]) -> str:
    """A syntax tree as text, adding what it imports to `imports`.

    Unlike `ast.dump`, this leaves out docstrings, and is the same in every version of Python.
    """
    if isinstance(node, list):
        return "".join([_spell(child, imports) for child in node])
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""
    if isinstance(node, ast.Import):
        imports += [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        imports += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    children = [getattr(node, field) for field in node._fields]
    spelt = [_spell(child, imports) if child is not None else "" for child in children]
    return f"{type(node).__name__}({','.join(spelt).rstrip(',')})"
