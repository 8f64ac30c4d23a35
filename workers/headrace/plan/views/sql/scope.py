"""What a query is bound with, and what its names stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from operator import is_
from typing import Any, Final, TypeVar

from headrace.errors import ProgramError
from headrace.plan.check.context import Context
from headrace.plan.check.hints import choices, listed
from headrace.plan.clocks import holds_timestamps, on_clock
from headrace.plan.expressions import Column, Expr
from headrace.plan.views import relations as rel
from headrace.plan.views.circuit import SortKey
from headrace.plan.views.sql.parsing import ViewText
from headrace.plan.views.sql.zones import ColumnClocks
from headrace.plan.views.terms import Variables, substituted, used

# An alias or a `WITH` query is bound anew at each use, so a short text can stand for a vast one.
MAX_VALUES: Final = 100_000

Found = TypeVar("Found")


@dataclass(frozen=True)
class Named:
    table: str | None
    name: str
    value: Expr
    # It is no part of `*`, and without its table it is found only if no other column has the name.
    is_hidden: bool = False
    # A column that `USING` merged is still among those of `table.*`.
    is_merged: bool = False


@dataclass(frozen=True)
class Result:
    """A bound query."""

    relation: rel.Relation
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    order: tuple[SortKey, ...] = ()


@dataclass(frozen=True)
class Binding:
    """What holds throughout one view. The two functions let a part of a query bind the parts inside it."""

    context: Context
    text: ViewText
    variables: Variables
    bind_query: Callable[[Binding, Any, Block | None], Result]
    bind_value: Callable[[Block, Any], Expr]
    # Views whose queries are bound in place of their names.
    inlined: Mapping[str, Callable[[], Result]]
    ctes: Mapping[str, Callable[[], Result]] = field(default_factory=dict)
    # The end of each `TUMBLE` or `HOP` window, by its start.
    window_ends: dict[Column, Column] = field(default_factory=dict)
    scans: list[rel.Scan] = field(default_factory=list)
    values_bound: Iterator[int] = field(default_factory=count)

    @contextmanager
    def at(self, node: Any) -> Iterator[None]:
        """Gives an error that has no place the node's."""
        try:
            yield
        except ProgramError as error:
            error.span = error.span or self.text.span(node)
            raise


class Block:
    """One `SELECT` while it is bound. Each clause builds on `relation`."""

    def __init__(self, binding: Binding, outer: Block | None) -> None:
        self.binding, self.outer, self.variables = binding, outer, binding.variables
        self.relation: rel.Relation = rel.OneRow()
        self.names: list[Named] = []
        # The select list's expressions by their aliases.
        self.aliases: dict[str, Any] = {}
        # By the `id` of a node: the aggregates, window functions and subqueries that have their columns.
        self.known: dict[int, Expr] = {}
        # After grouping: the key for each expression that was grouped by, and the columns that are gone.
        self.group_keys: dict[Expr, Column] = {}
        self.ungrouped: set[Column] = set()
        # The order that its subqueries and views give its rows, for whatever needs one and names none.
        self.order: tuple[SortKey, ...] = ()
        # What must be true for the part that is being bound to be reached, as in a branch of `CASE`.
        self.guards: tuple[Expr, ...] = ()
        self._computed: dict[Expr, Column] = {}
        self._derived: dict[Any, tuple[list[rel.Relation], Any]] = {}

    def with_outers(self) -> list[Block]:
        return [self, *(self.outer.with_outers() if self.outer else ())]

    def derived(self, make: Callable[[list[rel.Relation]], Found]) -> Found:
        """What `make` gives for the relations in scope. It is kept until one of them is built on."""
        relations = [block.relation for block in self.with_outers()]
        if make not in self._derived or not all(map(is_, self._derived[make][0], relations)):
            self._derived[make] = relations, make(relations)
        found: Found = self._derived[make][1]
        return found

    def raw_value(self, node: Any) -> Expr:
        """As a part of a larger expression, which may be one that was grouped by."""
        if next(self.binding.values_bound) > MAX_VALUES:
            raise ProgramError("this view is too large once its names are written out", "make views of its parts")
        return self.binding.bind_value(self, node)

    def value_where(self, guards: Iterable[Expr], node: Any) -> Expr:
        """A raw value that counts only where these are true, so that no other row may fail for its subqueries."""
        before, self.guards = self.guards, (*self.guards, *guards)
        try:
            return self.raw_value(node)
        finally:
            self.guards = before

    def value(self, node: Any) -> Expr:
        return self.grouped(self.raw_value(node), node)

    def grouped(self, value: Expr, node: Any) -> Expr:
        value = substituted(value, self.group_keys)
        self.check_grouped(used(value), node)
        return value

    def check_grouped(self, columns: set[Column], node: Any) -> None:
        if loose := columns & self.ungrouped:
            name = next((named.name for named in self.names if used(named.value) & loose), "this")
            hint = f"add it to `GROUP BY`, or aggregate it, as in `max({name})`"
            raise ProgramError(f"`{name}` has many values in a group", hint, self.binding.text.span(node))

    def inherited_order(self) -> tuple[SortKey, ...]:
        check_held(self.order, self.relation)
        return self.order

    def columns_for(self, values: Iterable[Expr]) -> list[Column]:
        at_hand = {value: column for value, column in self._computed.items() if column in self.relation.columns}
        given = list(map(self.clocked, values))
        values = [at_hand.get(value, value) for value in given]
        self.relation, columns = rel.with_columns(self.relation, values, self.variables)
        self._computed |= {value: column for value, column in zip(values, columns, strict=True) if used(value)}
        # Equal values share a column, though one may be an instant and the other what a clock shows.
        return [on_clock(column, value.clock) for column, value in zip(columns, given, strict=True)]

    def clocked(self, value: Expr) -> Expr:
        """The value, saying itself what its timestamps stand for."""
        if value.clock or not holds_timestamps(value.type):
            return value
        return on_clock(value, self.derived(ColumnClocks).of(value))

    def column_for(self, value: Expr) -> Column:
        return self.columns_for([value])[0]

    def find(self, table: str | None, name: str) -> Named | None:
        """Among this query's own inputs."""
        if table is not None:
            table = matching(table, {named.table: named.table for named in self.names if named.table})
            tiers = [[named for named in self.names if table and named.table == table and not named.is_merged]]
            tiers.append([named for named in self.names if table and named.table == table])
        else:
            tiers = [[named for named in self.names if not named.is_hidden and not named.is_merged]]
            tiers.append([named for named in self.names if named.is_hidden])
        for tier in tiers:
            found = [named for named in tier if named.name.lower() == name.lower()]
            if len({named.table for named in found}) == 1:
                found = [named for named in found if named.name == name] or found
            if len({named.value for named in found}) > 1:
                places = listed(f"{named.table}.{named.name}" if named.table else named.name for named in found)
                raise ProgramError(f"`{name}` could be {places}", "put its table before it, or give each an alias")
            if found:
                return found[0]
        return None

    def unknown(self, table: str | None, name: str) -> ProgramError:
        names = [named for block in self.with_outers() for named in block.names if not named.is_hidden]
        if table is None:
            hint = choices(name, [named.name for named in names], "columns") if names else "add a `FROM`"
            return ProgramError(
                f"there is no column `{name}`", f"{hint.removesuffix('.')}; text goes in 'single quotes'"
            )
        if own := [named.name for named in names if (named.table or "").lower() == table.lower()]:
            return ProgramError(f"`{table}` has no column `{name}`", choices(name, own, "columns"))
        tables = list(dict.fromkeys(named.table for named in names if named.table))
        return ProgramError(f"`{table}` names nothing here", choices(table, tables, "tables") if tables else None)


def is_held(order: Iterable[SortKey], relation: rel.Relation) -> bool:
    return all(key.column in relation.columns for key in order)


def check_held(order: Iterable[SortKey], relation: rel.Relation) -> None:
    if not is_held(order, relation):
        message = "this depends on the order of a view that is sorted by what it does not select"
        raise ProgramError(message, "select that in the view, or move the `ORDER BY` here")


def matching(name: str, candidates: Mapping[str, Found]) -> Found | None:
    """The one of that name, or else the only one that has it in another case."""
    if name in candidates:
        return candidates[name]
    close = [key for key in candidates if key.lower() == name.lower()]
    if len(close) > 1:
        raise ProgramError(f"`{name}` could be {listed(close)}", "write it in the case that it was defined in")
    return candidates[close[0]] if close else None
