"""Fills the planner's catalog: what is built in, what installed plug-ins offer, and what users' modules declare."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from headrace import functions
from headrace.errors import HeadraceError, ProgramError
from headrace.functions.python import Extension
from headrace.operators import aggregators, rollups, windows
from headrace.operators.tables import changes
from headrace.plan.catalog import Catalog

PLUGIN_GROUP = "headrace.plugins"


def builtin_catalog() -> Catalog:
    catalog = Catalog(check_range=rollups.check_range)
    functions.register(catalog)
    aggregators.register(catalog)
    windows.register(catalog)
    changes.register(catalog)
    return catalog


def default_catalog(imports: Sequence[str] = ()) -> Catalog:
    """Each of `imports` is a module's name or the path of a `.py` file. A later name shadows an earlier one."""
    catalog = builtin_catalog()
    for name in _plugins(*sys.path):
        for extension in _extensions(_load(name, "the installed plug-in")):
            extension.register(catalog)
    for name in imports:
        extensions = list(_extensions(_load(name, "the module")))
        if not extensions:
            raise ProgramError(
                f"the module `{name}` declares no function or aggregator",
                "mark each one with a decorator from `headrace.extend`",
            )
        for extension in extensions:
            extension.register(catalog)
    return catalog


@cache
def _plugins(*search_path: str) -> list[str]:
    """Reading every package's metadata costs more than checking a topology, so it is done once for a search path."""
    return sorted(point.module for point in entry_points(group=PLUGIN_GROUP))


def _extensions(module: ModuleType) -> Iterator[Extension]:
    marks = (getattr(value, Extension.ATTRIBUTE, None) for value in vars(module).values())
    return (mark for mark in marks if isinstance(mark, Extension))


def _load(name: str, what: str) -> ModuleType:
    beside = Path(f"{name.replace('.', '/') if '/' not in name else name}.py")
    try:
        if name.endswith(".py"):
            return _load_file(Path(name))
        # A console script does not search the working directory, which is where people keep such a module.
        return _load_file(beside) if beside.is_file() else import_module(name)
    except HeadraceError:
        raise
    except (Exception, SystemExit) as error:
        raise ProgramError(
            f"{what} `{name}` can't be imported: {type(error).__name__}: {error}",
            "give the name of a module that Python can import, or the path of a .py file",
        ) from error


def _load_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"headrace_user_{path.stem}", path)
    assert spec and spec.loader
    # As for a script, so that it can import the modules beside it. Last, so that those shadow nothing.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
