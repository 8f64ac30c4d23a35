"""Which fields an expression can see, and what each stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from headrace.errors import ProgramError, did_you_mean
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.hints import choices, listed
from headrace.plan.check.operators import member, subscript
from headrace.plan.clocks import on_clock
from headrace.plan.expressions import Column, Constant, Expr, Field, OutputColumn, TableColumn, Timestamp, Type

# The index that stands for an event's timestamp, as in `StepColumn`.
TIMESTAMP = -1


@dataclass(frozen=True)
class Row:
    """One row in sight: an input, a side of a join, a step, a table's row or the selected row."""

    # What qualifies its fields: its alias if it has one, else the name of what it comes from.
    label: str | None
    origin: str
    fields: Sequence[Field]
    # (index of the field or TIMESTAMP, its type, the `[pick]` written) -> its value
    read: Callable[[int, Type, int | None], Expr]
    has_timestamp: bool = True
    can_pick: bool = False

    @cached_property
    def positions(self) -> dict[str, int]:
        return {field.name: index for index, field in enumerate(self.fields)}

    def value(self, index: int, pick: int | None = None) -> Expr:
        if index == TIMESTAMP:
            return self.read(index, Type.LONG, pick)
        return on_clock(self.read(index, self.fields[index].type, pick), self.fields[index].clock)


def input_row(label: str, origin: str, fields: Sequence[Field], side: int | None = None) -> Row:
    """With a `side`, one row of a joined pair."""

    def read(index: int, type: Type, pick: int | None) -> Expr:
        return Timestamp(side, type=type) if index == TIMESTAMP else Column(side or 0, index, type=type)

    return Row(label, origin, fields, read)


def output_row(fields: Sequence[Field]) -> Row:
    return Row(None, "select", fields, lambda index, type, _: OutputColumn(index, type=type), has_timestamp=False)


def table_row(table: model.Table) -> Row:
    def read(index: int, type: Type, pick: int | None) -> Expr:
        return TableColumn(table.name, index, type=type)

    return Row(table.name, table.name, table.fields, read, has_timestamp=False)


@dataclass(frozen=True)
class Scope:
    # A bare name is looked for in each tier in turn, and must be in only one row of the first tier that has it.
    bare: Sequence[Sequence[Row]] = ()
    # The rows that `label.field` can name. The first with that label wins.
    labelled: Sequence[Row] = ()
    # Rows that are out of sight here, though a user may expect them, and what to say then.
    hidden: Sequence[Row] = ()
    why_hidden: str = ""

    @staticmethod
    def of(*rows: Row) -> Scope:
        return Scope([rows], rows)

    def with_table(self, table: model.Table, label: str) -> Scope:
        return replace(self, labelled=[replace(table_row(table), label=label, origin=label), *self.labelled])

    def has(self, name: str) -> bool:
        return any(name in row.positions for tier in self.bare for row in tier)

    def knows(self, name: str) -> bool:
        """Whether a row in sight has such a field, even one that needs its owner."""
        return self.has(name) or any(name in row.positions for row in (*self.labelled, *self.hidden))

    def meanings(self, name: str) -> list[Expr]:
        """What a bare name could stand for."""
        return [row.value(row.positions[name]) for tier in self.bare for row in tier if name in row.positions]

    def row(self, label: str) -> Row | None:
        return next((row for row in self.labelled if row.label == label), None)

    def everything(self) -> list[tuple[Field, Expr]]:
        """What `*` stands for."""
        rows = self.bare[0] if self.bare else ()
        return [(field, row.value(index)) for row in rows for index, field in enumerate(row.fields)]

    def nested(self, reference: tree.Field | tree.PickedEvent) -> Expr | None:
        """For `shop.town` or `lines[1]`, the struct, map, array or item that it starts with."""
        owner = reference.owner
        if owner is None or not any(value.type.is_nested for value in self.meanings(owner)):
            return None
        if row := self.row(owner):
            names_its_field = isinstance(reference, tree.PickedEvent) or reference.name in row.positions
            if names_its_field and (reference.pick is None or row.can_pick):
                return None
        value = self.field(tree.Field(reference.span, owner))
        if reference.pick is None:
            return value
        return subscript(value, Constant(reference.pick, type=Type.LONG), reference.span)

    def field(self, field: tree.Field) -> Expr:
        if holder := self.nested(field):
            return member(holder, field.name, field.span)
        row = self._holder(field) if field.owner is None else self._labelled(field.owner, field.pick, field)
        if field.name not in row.positions:
            message = f"`{row.origin}` has no field `{field.name}`"
            raise ProgramError(message, choices(field.name, row.positions, "fields"), field.span)
        return replace(row.value(row.positions[field.name], field.pick), span=field.span)

    def event_time(self, reference: tree.Expression) -> Expr | None:
        """The timestamp of the event that `b` or `b[0]` names, which is null if there is no such event."""
        if isinstance(reference, tree.PickedEvent) and not self.nested(reference):
            return self._labelled(reference.owner, reference.pick, reference).value(TIMESTAMP, reference.pick)
        if isinstance(reference, tree.Field) and reference.owner is None and not self.has(reference.name):
            row = self.row(reference.name)
            return row.value(TIMESTAMP) if row and row.has_timestamp else None
        return None

    def _holder(self, field: tree.Field) -> Row:
        name = field.name
        for tier in self.bare:
            holders = [row for row in tier if name in row.positions]
            if len(holders) > 1:
                message = f"`{name}` is a field of {listed(row.label or row.origin for row in holders)}"
                hint = f"say which, as in `{holders[0].label}.{name}`"
                if len({row.label for row in holders}) == 1:
                    message, hint = f"`{name}` could be from either use of `{holders[0].origin}`", "give each a name"
                raise ProgramError(message, hint, field.span)
            if holders:
                return holders[0]
        rows = [row for tier in self.bare for row in tier]
        if other := next((row for row in self.labelled if name in row.positions), None):
            raise ProgramError(f"`{name}` needs its owner here", f"write `{other.label}.{name}`", field.span)
        if any(name in row.positions for row in self.hidden):
            raise ProgramError(f"the field `{name}` can't be used here", self.why_hidden, field.span)
        if not rows:
            raise ProgramError(f"there is no field `{name}` here", f"if it is text, write '{name}'", field.span)
        hint = choices(name, (known for row in rows for known in row.positions), "fields")
        if len(rows) > 1:
            raise ProgramError(f"there is no field `{name}` in {listed(row.origin for row in rows)}", hint, field.span)
        raise ProgramError(f"`{rows[0].origin}` has no field `{name}`", hint, field.span)

    def _labelled(self, label: str, pick: int | None, place: tree.Node) -> Row:
        row = self.row(label)
        if row is None:
            raise ProgramError(f"`{label}` names nothing here", self._hint_for_label(label), place.span)
        if pick is not None and not row.can_pick:
            message = f"`{label}` is one row, so `[...]` can't pick from it"
            raise ProgramError(message, "only a step of a pattern or sequence holds several events", place.span)
        return row

    def _hint_for_label(self, label: str) -> str:
        if renamed := next((row for row in self.labelled if row.origin == label), None):
            return f"this query calls it `{renamed.label}`"
        if any(label in (row.label, row.origin) for row in self.hidden):
            return self.why_hidden
        if self.has(label):
            return f"`{label}` is a field; to look inside JSON, write `json:getString({label}, '$.path')`"
        labels = [row.label for row in self.labelled if row.label]
        return did_you_mean(label, labels) or (f"you can use {listed(labels)}" if labels else "use the field's name")
