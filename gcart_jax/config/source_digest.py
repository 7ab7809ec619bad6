"""Computes the digest of a plug-in's source code, which ties runs and results to that code."""

import ast
import functools
import hashlib
import inspect
import linecache
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

_OWN_PACKAGE = __name__.partition(".")[0]
_INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}
_Namespace = Mapping[str, Any]


def digest_registering_source(entries: Iterable[object]) -> str:
    """Digest the code of the first caller outside this package.

    Args:
        entries: The classes, functions and values that the caller registers.

    Returns:
        16 hex digits. They cover the caller's file and the user's files that it imports, without
        comments and formatting, and the cells, constants and arrays that `entries` refer to.
    """
    frame: Any = inspect.currentframe()
    while frame.f_globals.get("__name__", "").partition(".")[0] == _OWN_PACKAGE:
        frame = frame.f_back
    collector = _SourceCollector(frame.f_globals)
    collector.add_values(entries)
    parts = [*sorted(collector.file_sources.values()), *collector.value_sources]
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


class _SourceCollector:
    """Follows imports and references from the registering module, and stops at libraries."""

    def __init__(self, namespace: _Namespace) -> None:
        self.file_sources: dict[Path, str] = {}
        self.value_sources: list[str] = []
        self._package = namespace.get("__name__", "").partition(".")[0]
        self._visited: dict[int, object] = {}  # The reference keeps each id from being reused.
        self._add_module(namespace)

    def add_values(self, values: Iterable[object]) -> None:
        for value in values:
            if isinstance(value, bool | int | float | str | bytes):
                self.value_sources.append(repr(value))
            elif id(value) not in self._visited:
                self._visited[id(value)] = value
                self._add_object(value)

    def _add_object(self, value: Any) -> None:
        if isinstance(value, Mapping):
            self.add_values(value.items())
        elif isinstance(value, tuple | list):
            self.add_values(value)
        elif isinstance(value, functools.partial):
            self.add_values([value.func, value.args, value.keywords])
        elif inspect.isclass(value):
            if self._is_user_module(value.__module__):
                members = vars(value).items()
                self.add_values(
                    member
                    for name, member in members
                    if callable(member) or not name.startswith("_")
                )
                self.add_values(value.__bases__)
        elif hasattr(type(value), "tobytes"):
            self.value_sources.append(hashlib.sha256(value.tobytes()).hexdigest())
        elif callable(value):
            function = inspect.unwrap(value)
            if isinstance(function, FunctionType):
                self._add_function(function)

    def _add_function(self, function: FunctionType) -> None:
        code = function.__code__
        namespace = function.__globals__
        has_file = _get_source_path(namespace) is not None
        # A dataclass's generated methods have no source, and differ between Python versions.
        is_generated = has_file and code.co_filename.startswith("<")
        if is_generated or not self._is_user_module(namespace.get("__name__", "")):
            return
        self._add_module(namespace)
        cell_source = "" if has_file else "".join(linecache.getlines(code.co_filename))
        self.value_sources.append(cell_source)
        for block in _iterate_code_blocks(code):
            if not has_file and not cell_source:
                self.add_values([block.co_code, block.co_consts, block.co_names])
            self.add_values(namespace[name] for name in block.co_names if name in namespace)
        self.add_values([function.__defaults__, function.__kwdefaults__])
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is still empty.
                self.add_values([cell.cell_contents])

    def _is_user_module(self, name: str) -> bool:
        package = name.partition(".")[0]
        path = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        is_library = package in (_OWN_PACKAGE, *sys.stdlib_module_names)
        return package == self._package or not (is_library or _is_installed(path))

    def _add_module(self, namespace: _Namespace) -> None:
        if path := _get_source_path(namespace):
            package = namespace.get("__package__")
            self._add_file(path, path.parents[package.count(".") + 1 if package else 0])

    def _add_file(self, path: Path, import_root: Path) -> None:
        if path in self.file_sources:
            return
        self.file_sources[path] = ""
        with suppress(OSError, SyntaxError, ValueError):  # Python reports these on import.
            tree = ast.parse(path.read_bytes())
            self.file_sources[path] = ast.unparse(tree)
            for parts in _list_imported_modules(tree, path.relative_to(import_root).parts):
                name = ".".join(parts)
                module = sys.modules.get(name)
                if not self._is_user_module(name):
                    continue
                if module:
                    self._add_module(vars(module))
                elif parts[0] == self._package or not _is_installed(import_root):
                    stem = import_root.joinpath(*parts)  # A function may import it later.
                    for file in (stem.with_suffix(".py"), stem / "__init__.py"):
                        if file.is_file():
                            self._add_file(file, import_root)


def _get_source_path(namespace: _Namespace) -> Path | None:
    path = Path(namespace.get("__file__") or "").resolve()
    return path if path.suffix == ".py" and path.is_file() else None


def _is_installed(path: Path) -> bool:
    return not _INSTALL_DIRECTORIES.isdisjoint(path.parts)


def _iterate_code_blocks(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_code_blocks(constant)


def _list_imported_modules(tree: ast.Module, path_parts: tuple[str, ...]) -> Iterator[list[str]]:
    """Yield the parts of each absolute name that an import may load, and those of its parents."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level = getattr(node, "level", 0)
            module = getattr(node, "module", None) or ""
            for alias in node.names:
                parts = list(path_parts[:-level] if level else ())
                parts += filter(None, f"{module}.{alias.name}".split("."))
                yield from (parts[: count + 1] for count in range(len(parts)))
