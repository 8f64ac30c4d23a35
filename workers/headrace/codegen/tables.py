"""Code that searches and changes tables."""

from math import inf

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.lookups import Searched, comparisons, equalities, of_table, pushed_down
from headrace.codegen.module import Code
from headrace.operators.tables.external import LinkedTable
from headrace.operators.tables.stored import StoredTable, index_name
from headrace.plan.coercion import is_number
from headrace.plan.expressions import Column, Expr, TableColumn, Type
from headrace.plan.model import Action, Table
from headrace.rows import WHOLE

FIELDS = Column | TableColumn


class Tables:
    def __init__(self, context: StageContext, read_only: bool = False) -> None:
        self._context = context
        self._read_only = read_only
        self._opened: dict[str, StoredTable | LinkedTable] = {}
        context.search_table = lambda name, condition, scope: self.candidates(name, condition, of_table(name), scope)

    def open(self, name: str) -> StoredTable | LinkedTable:
        if name not in self._opened:
            context, table = self._context, self._context.topology.tables[name]
            if table.external is not None:
                self._opened[name] = LinkedTable(table, context.host.external(table))
            else:
                binding = context.bind_operator(name, "table")
                self._opened[name] = stored = StoredTable(
                    table, binding.context, context.host.store, not self._read_only
                )
                if table.ttl_ms is not None:
                    context.tick_silently(binding, stored)
        return self._opened[name]

    def candidates(
        self, name: str, condition: Expr | None, searched: Searched, scope: Scope, foreseen_in: str | None = None
    ) -> str:
        """Text for at least the rows that satisfy the condition, in stored order.

        `foreseen_in` names a stream whose rows are the scope's `row`, so that their look-ups can be batched.
        """
        context, write = self._context, self._context.expressions
        table, opened, key = context.topology.tables[name], self.open(name), context.shared_key(name)
        if isinstance(opened, LinkedTable):
            conditions, parameters = pushed_down(condition, searched, name)
            lookup = opened.database.lookup(conditions)
            values = f"({''.join(f'{write.value(parameter, scope)}, ' for parameter in parameters)})"
            if foreseen_in:
                context.asks_database.add(foreseen_in)
                context.prefetch_for(foreseen_in, values, lambda batch: lookup.prefetch(batch) or ())  # type: ignore[func-returns-value]
            return f"{context.module.bind(lookup.find, 'find')}({values})"

        pinned = {own.index: given for own, given in equalities(condition, searched).items() if isinstance(own, FIELDS)}
        if table.unique and pinned.keys() >= set(table.unique[0]):
            value = write.name([pinned[column] for column in table.unique[0]], scope)
            if foreseen_in and key == str(WHOLE):
                context.prefetch_for(foreseen_in, value, lambda names: [opened.wanted(WHOLE, names)])
            return f"{context.module.bind(opened.get, 'get')}({key}, {value})"
        # Every row under the key has it, so an index of it would find them all.
        apart_by = context.stage.shared_keys.get(name)
        if columns := sorted(pinned.keys() - {apart_by.index if isinstance(apart_by, FIELDS) else None}):
            index, value = index_name("hash", columns), write.name([pinned[column] for column in columns], scope)
        elif bounds := _bounds(table, condition, searched):
            column, low, high = bounds
            ends = [
                write.value(end, scope) if end else context.module.literal(far)
                for end, far in ((low, -inf), (high, inf))
            ]
            index, value = index_name("range", [column]), f"({', '.join(ends)})"
        else:
            return f"{context.module.bind(opened.scan, 'scan')}({key})"
        return f"{context.module.bind(opened.search, 'search')}({key}, {context.module.literal(index)}, {value})"

    def act(self, code: Code, action: Action) -> None:
        """Write the action for the selected row in `out`."""
        name = action.target
        assert name is not None
        context, write = self._context, self._context.expressions
        table, key = context.module.bind(self.open(name), "table"), context.shared_key(name)
        insert = f"{table}.insert({key}, out, now)"
        if action.verb == "insert":
            code.line(insert)
            return
        scope = Scope(rows=(), time="out[-1]").with_table(name, "stored")
        assigned = dict(action.assignments)
        width = len(context.topology.tables[name].fields)
        new = "".join(f"{write.value(assigned[i], scope) if i in assigned else f'stored[{i}]'}, " for i in range(width))
        code.line("found = []")
        with (
            code.block(f"for stored in {self.candidates(name, action.on, of_table(name), scope)}"),
            code.block(f"if {write.test(action.on, scope) if action.on else True}"),
        ):
            code.line("found.append(stored)" if action.verb == "delete" else f"found.append((stored, ({new})))")
        with code.block("if found"):
            code.line(
                f"{table}.delete({key}, found)" if action.verb == "delete" else f"{table}.replace({key}, found, now)"
            )
        if action.verb == "upsert":
            with code.block("else"):
                code.line(insert)


def _is_number_in_row(type: Type) -> bool:
    return is_number(type) or type in (Type.TIMESTAMP, Type.DATE)


def _bounds(table: Table, condition: Expr | None, searched: Searched) -> tuple[int, Expr | None, Expr | None] | None:
    """An indexed numeric field that the condition bounds, with its least and greatest value."""
    indexed = {column for columns in (*table.unique, *table.indexes) for column in columns}
    ends: dict[int, list[Expr | None]] = {}
    for own, operator, given in comparisons(condition, searched):
        if isinstance(own, FIELDS) and own.index in indexed and _is_number_in_row(own.type):
            ends.setdefault(own.index, [None, None])[operator.startswith("<")] = given
    if not ends:
        return None
    column = min(ends, key=lambda column: ends[column].count(None))
    return column, ends[column][0], ends[column][1]
