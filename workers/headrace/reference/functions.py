"""Writes docs/functions.md from the registries: `python -m headrace.reference.functions > docs/functions.md`."""

from collections.abc import Iterable, Iterator
from typing import Any

from headrace import functions
from headrace.catalog import builtin_catalog
from headrace.functions import limits
from headrace.functions.registry import Registry
from headrace.functions.signature import KINDS
from headrace.plan.catalog import Entry

_INTRODUCTION = """\
<!-- Generated from the registries by `python -m headrace.reference.functions > docs/functions.md`. -->
# Functions and aggregators

What a topology can call. Windows, and the stream functions that hold rows back, are in [windows.md](windows.md).
[Extending Headrace](extending.md) shows how to add your own.

In a signature, brackets mark what is optional, `...` repeats the parameter before it, and `constant` asks for a
literal. A name that starts with `#` is a stream function: it follows a stream in `FROM`, and adds the fields after its
arrow. Beside the language's own types, a parameter may be:
"""
_LIMITS = f"""\
## Limits

A row that goes past one of these fails alone, and is dead-lettered.

| What | Limit |
|---|---|
| Text that a function builds by joining, repeating or replacing | {limits.MAX_TEXT_CHARS:,} characters |
| Events that one call of a stream function makes of one row | {limits.MAX_SCATTER_ROWS:,} |
| Values that one aggregate gathers into a text, list or map | {limits.MAX_GATHERED_VALUES:,} |
| Nesting of the lists and maps that JSON text or Python gives | {limits.MAX_NESTING} levels |
| One call with a regular expression | {limits.MAX_REGEX_SECONDS:g} s of processor time |
| A regular expression with its counted repeats written out | {limits.MAX_REGEX_SIZE:,} characters |
"""
_AGGREGATORS = """\
An aggregator covers the rows of its query's window, or all rows so far if there is none, apart for each group.
Nulls are skipped unless stated. Those that pick a value by rank skip NaN too.
"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def table(entries: Iterable[Entry[Any]]) -> Iterator[str]:
    yield "| Call | Meaning |\n|---|---|"
    for entry in sorted({entry.name: entry for entry in entries}.values(), key=lambda entry: entry.name.lower()):
        forms = "<br>".join(f"`{form}`" for form in entry.usage.splitlines())
        aliases = f" Also written {', '.join(f'`{alias}`' for alias in entry.aliases)}." if entry.aliases else ""
        yield _row(forms, entry.doc + aliases)
    yield ""


def _heading(registry: Registry) -> str:
    return f"## {registry.title}\n\n{registry.doc}\n" if registry.title else "## Core functions\n"


def _lines() -> Iterator[str]:
    catalog = builtin_catalog()
    yield _INTRODUCTION
    yield "| Kind | Accepts |\n|---|---|"
    yield from (_row(f"`{name}`", kind.doc) for name, kind in KINDS.items() if kind.doc)
    yield f"\n{_LIMITS}\n## Aggregators\n\n{_AGGREGATORS}"
    yield from table(catalog.aggregators.values())
    for registry in functions.REGISTRIES:
        yield f"## `{registry.namespace}:`\n\n{registry.doc}\n" if registry.namespace else _heading(registry)
        scalars = [catalog.functions[name] for name in registry.functions]
        yield from table([*scalars, *(catalog.stream_functions[name] for name in registry.stream_functions)])


def reference() -> str:
    return "\n".join(_lines())


if __name__ == "__main__":
    print(reference(), end="")
