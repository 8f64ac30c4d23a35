"""Refuses the writes that would change a table twice when a worker does its uncommitted work again."""

from typing import Final

from headrace.errors import ProgramError
from headrace.plan import expressions as ex
from headrace.plan.distribute.traits import inputs, queries
from headrace.plan.model import Query, Topology

_OR_ACCEPT: Final = "To accept that, give the table writes='at-least-once'"
# What a value has to do with a table.
_UNRELATED, _COPIED, _COMPUTED = range(3)


def check_replayable(topology: Topology, query: Query, *, has_key: bool) -> None:
    """`query` writes to a table in a database."""
    table, span = query.action.target, query.action.span
    if query.action.verb == "insert" and not has_key:
        raise ProgramError(
            f"`{table}` has no primary key, so after a crash `{query.name}` would insert some rows twice",
            f"give it one, and a row that comes again replaces itself. {_OR_ACCEPT}",
            span,
        )
    if query.action.verb != "delete" and _builds_on_stored_values(topology, query):
        raise ProgramError(
            f"`{query.name}` computes values of `{table}` from those stored there, so after a crash it would count "
            "some events twice",
            f"aggregate in the topology, and write the total. {_OR_ACCEPT}",
            span,
        )


def _builds_on_stored_values(topology: Topology, query: Query) -> bool:
    table = query.action.target
    assigned = {index for index, _ in query.action.assignments}
    read = (part for _, value in query.action.assignments for part in ex.walk(value))
    if any(isinstance(part, ex.TableColumn) and part.table == table and part.index in assigned for part in read):
        return True
    return _COMPUTED in _relations(query, table, _related_fields(topology, table))


def _related_fields(topology: Topology, table: str | None) -> dict[tuple[str | None, int], int]:
    """Follows the table's values through the streams, windows and other tables that they are written to."""
    every = [query for node in topology.nodes for query in queries(node)]
    related: dict[tuple[str | None, int], int] = {}
    while True:
        before = dict(related)
        for query in every:
            for index, relation in enumerate(_relations(query, table, related)):
                field = query.action.target, index
                related[field] = max(relation, related.get(field, _UNRELATED))
        if related == before:
            return related


def _relations(query: Query, table: str | None, related: dict[tuple[str | None, int], int]) -> list[int]:
    """One for each selected value."""
    names = [source.name for source in inputs(query)]

    def of_column(column: ex.Column) -> int:
        name = names[column.side]
        return _COPIED if name == table else related.get((name, column.index), _UNRELATED)

    def of(value: ex.Expr) -> int:
        if isinstance(value, ex.Column):
            return of_column(value)
        is_related = any(of_column(part) for part in ex.walk(value) if isinstance(part, ex.Column))
        return _COMPUTED if is_related else _UNRELATED

    return list(map(of, query.selector.values))
