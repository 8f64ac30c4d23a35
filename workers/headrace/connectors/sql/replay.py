"""Refuses the writes that would change a table twice when a worker does its uncommitted work again."""

from typing import Final

from headrace.errors import ProgramError
from headrace.plan import expressions as ex
from headrace.plan.model import Join, Query

_OR_ACCEPT: Final = "To accept that, give the table writes='at-least-once'"


def check_replayable(query: Query, *, has_key: bool) -> None:
    """`query` writes to a table in a database."""
    table, span = query.action.target, query.action.span
    if query.action.verb == "insert" and not has_key:
        raise ProgramError(
            f"`{table}` has no primary key, so after a crash `{query.name}` would insert some rows twice",
            f"give it one, and a row that comes again replaces itself. {_OR_ACCEPT}",
            span,
        )
    if query.action.verb != "delete" and _builds_on_stored_values(query):
        raise ProgramError(
            f"`{query.name}` computes values of `{table}` from those stored there, so after a crash it would count "
            "some events twice",
            f"aggregate in the topology, and write the total. {_OR_ACCEPT}",
            span,
        )


def _builds_on_stored_values(query: Query) -> bool:
    table = query.action.target
    assigned = {index for index, _ in query.action.assignments}
    read = (part for _, value in query.action.assignments for part in ex.walk(value))
    if any(isinstance(part, ex.TableColumn) and part.table == table and part.index in assigned for part in read):
        return True
    if not isinstance(join := query.input, Join):
        return False
    computed = (value for value in query.selector.values if not isinstance(value, ex.Column))
    parts = (part for value in computed for part in ex.walk(value))
    return any(isinstance(part, ex.Column) and join.sides[part.side].name == table for part in parts)
