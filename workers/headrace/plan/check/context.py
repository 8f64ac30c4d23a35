"""What is known while a program is checked: its definitions so far, the catalog, and the warnings."""

from collections.abc import Mapping
from typing import TypeVar

from headrace.errors import ProgramError, Span, did_you_mean
from headrace.language import tree
from headrace.plan import model
from headrace.plan.catalog import Catalog, Entry
from headrace.plan.check.hints import choices
from headrace.plan.expressions import Expr
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import joined_table

Bound = TypeVar("Bound")

_MAX_WARNINGS = 100
_NOUNS = {
    model.Stream: "stream",
    model.Table: "table",
    model.NamedWindow: "named window",
    model.Aggregation: "aggregation",
}


class Context:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.definitions: dict[str, model.Definition] = {}
        # Each is in `definitions` too, as the stream of its changes.
        self.views: dict[str, View] = {}
        # Those of the partition whose query is being checked; None outside one.
        self.inner_streams: dict[str, model.Stream] | None = None
        self.scripts: dict[str, Entry[Expr]] = {}
        self.warnings: list[str] = []

    def warn(self, message: str, span: Span) -> None:
        if len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(f"{span.file}:{span.line}: {message}")

    def find(self, name: str) -> model.Definition | None:
        return (self.inner_streams or {}).get(name) or self.definitions.get(name)

    def define(self, name: tree.Name, definition: model.Definition) -> None:
        if earlier := self.find(name.text):
            where = f", on line {earlier.span.line}" if earlier.span else ""
            raise ProgramError(
                f"`{name.text}` is already defined as {a_kind(earlier)}{where}",
                "streams, tables, views, windows, triggers and aggregations share their names, so rename one",
                name.span,
            )
        self.definitions[name.text] = definition

    def lookup(self, name: tree.Name, not_meant: str | None = None) -> model.Definition:
        if found := self.find(name.text):
            return found
        if name.text.startswith("!") and name.text[1:] in self.definitions:
            hint = f"put `@OnError(action='stream')` before the definition of `{name.text[1:]}`"
        elif name.text.startswith("#") and self.inner_streams is None:
            hint = "an inner stream exists only in the `partition` block that writes it"
        else:
            known = [other for other in (*self.definitions, *(self.inner_streams or {})) if other != not_meant]
            close = did_you_mean(name.text, known)
            define = f"it, as in `CREATE STREAM {name.text} (id string);`"
            hint = f"{close} If not, define {define}" if close else f"define {define}"
        raise ProgramError(f"`{name.text}` is not defined", hint, name.span)

    def table(self, name: tree.Name) -> model.Table:
        found = self.find(name.text)
        if isinstance(found, model.Table):
            return found
        tables = [other.name for other in self.definitions.values() if isinstance(other, model.Table)]
        message = f"`{name.text}` is {a_kind(found)}, not a table" if found else f"there is no table `{name.text}`"
        hint = choices(name.text, tables, "tables") if tables else "define one with `CREATE TABLE`"
        raise ProgramError(message, hint, name.span)

    def rows_of(self, view: View) -> model.Table:
        """Defines the table in which event queries search the view's rows."""
        table = model.Table(joined_table(view.name), view.fields, span=view.span)
        self.definitions[table.name] = table
        return table


def kind(definition: model.Definition) -> str:
    return _NOUNS[type(definition)]


def a_kind(definition: model.Definition) -> str:
    return f"{'an' if isinstance(definition, model.Aggregation) else 'a'} {kind(definition)}"


def entry_named(name: str, entries: Mapping[str, Entry[Bound]]) -> Entry[Bound] | None:
    """The exact name wins, since `MmTokm` and `mmTokm` differ. Failing that, case is ignored."""
    lowered = name.lower()
    return entries.get(name) or next((entry for key, entry in entries.items() if key.lower() == lowered), None)
