"""Code that searches and changes tables."""

from collections.abc import Iterable

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.indexes import search_text, sought_text
from headrace.codegen.module import Code
from headrace.operators.tables.external import LinkedTable
from headrace.operators.tables.memo import Memo
from headrace.operators.tables.one_row import OneRowTable
from headrace.operators.tables.stored import StoredTable, index_name
from headrace.plan.expressions import Expr, Type, conjuncts
from headrace.plan.model import Action
from headrace.plan.physical.access import FIELD, HashIndex, PrimaryKey, RangeIndex, table_access
from headrace.plan.physical.conditions import Searched, of_table, pushed_down
from headrace.rows import WHOLE
from headrace.state.packing import ODD_VALUE, pack_usual_into

_EQUAL_TO_THEMSELVES = (Type.STRING, Type.INT, Type.LONG, Type.BOOL, Type.DATE, Type.TIMESTAMP)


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
                kind = OneRowTable if name in context.physical.one_row_tables else StoredTable
                self._opened[name] = stored = kind(table, binding.context, context.host.store, not self._read_only)
                if table.ttl_ms is not None:
                    context.tick_silently(binding, stored)
        return self._opened[name]

    def memo(self, name: str) -> Memo:
        """A new one, which the table keeps true."""
        table, memo = self.open(name), Memo()
        assert isinstance(table, StoredTable)
        table.memos.append(memo)
        return memo

    def candidates(
        self, name: str, condition: Expr | None, searched: Searched, scope: Scope, prefetched_for: str | None = None
    ) -> str:
        """Text for at least the rows that satisfy the condition, in stored order.

        `prefetched_for` names a stream whose rows are the scope's `row`, so that their look-ups can be batched.
        """
        context, write = self._context, self._context.expressions
        table, opened, key = context.topology.tables[name], self.open(name), context.shared_key(name)
        if isinstance(opened, LinkedTable):
            conditions, parameters = pushed_down(condition, searched, name)
            lookup = opened.database.lookup(conditions)
            values = f"({''.join(f'{write.value(parameter, scope)}, ' for parameter in parameters)})"
            if prefetched_for:
                context.asks_database.add(prefetched_for)
                context.prefetch_for(prefetched_for, values, lambda batch: lookup.prefetch(batch) or ())  # type: ignore[func-returns-value]
            return f"{context.module.bind(lookup.find, 'find')}({values})"

        module, apart_by = context.module, context.stage.shared_keys.get(name)
        every_row = f"{module.bind(opened.scan, 'scan')}({key})"
        match access := table_access(table, condition, searched, apart_by, context.topology.rules_off):
            case PrimaryKey():
                if prefetched_for and key == str(WHOLE):
                    value = sought_text(context, access, scope)
                    context.prefetch_for(prefetched_for, value, lambda names: [opened.wanted(WHOLE, names)])
                get = module.bind(opened.get, "get")
                return search_text(context, access, scope, lambda value: f"{get}({key}, {value})", every_row)
            case HashIndex(pairs=pairs):
                index = index_name("hash", _columns(own for own, _ in pairs))
            case RangeIndex(low=low, high=high):
                index = index_name("range" if low == high else "span", _columns(dict.fromkeys([low, high])))
            case _:
                return every_row
        search = f"{module.bind(opened.search, 'search')}({key}, {module.literal(index)}"
        return search_text(context, access, scope, lambda value: f"{search}, {value})", every_row)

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
        if action.verb == "upsert" and self._replaces_own_row(name, action):
            self._put(code, self.open(name), key)
            return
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

    def _put(self, code: Code, table: StoredTable | LinkedTable, key: str) -> None:
        assert isinstance(table, StoredTable)
        bind = self._context.module.bind
        put = f"{bind(table.put, 'put')}({key}, out, now)"
        if not isinstance(table, OneRowTable):
            code.line(put)
            return
        with code.block(f"if type(root := {bind(table.space.edit, 'roots')}[{key}]) is bytearray"):
            with code.block("try"):
                code.line(f"{bind(pack_usual_into, 'pack_into')}({table.root_text('out')}, root)")
            with code.block(f"except {bind(ODD_VALUE, 'odd_value')}"):
                code.line(put)
        with code.block("else"):
            code.line(put)

    def _replaces_own_row(self, name: str, action: Action) -> bool:
        """Whether the action sets every field from `out`, and its condition only compares their primary keys."""
        topology = self._context.topology
        table, assigned = topology.tables[name], dict(action.assignments)
        if table.external is not None or len(table.unique) != 1:
            return False
        access = table_access(table, action.on, of_table(name), None, topology.rules_off)
        if not isinstance(access, PrimaryKey) or len(list(conjuncts(action.on))) != len(access.pairs):
            return False
        scope, write = Scope(rows=(), time="out[-1]").with_table(name, "stored"), self._context.expressions
        return all(
            i in assigned and write.value(assigned[i], scope) == f"out[{i}]" for i in range(len(table.fields))
        ) and all(
            given == assigned[i] and given.type is own.type and own.type in _EQUAL_TO_THEMSELVES
            for i, (own, given) in zip(table.unique[0], access.pairs, strict=True)
        )


def _columns(fields: Iterable[Expr]) -> list[int]:
    return [field.index for field in fields if isinstance(field, FIELD)]
