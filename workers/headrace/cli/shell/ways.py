"""The two ways to run a SELECT. One that is standard SQL is a view, so that it means what it does in SQL."""

import re
from enum import Enum, auto
from typing import Final

from headrace.discovery.source import name_text
from headrace.errors import ProgramError
from headrace.language import parse, tree
from headrace.plan.check.suspects import parts_of
from headrace.plan.model import Query, Topology

_ONLY_FOR_EVENTS: Final = (
    *(tree.Filter, tree.StreamFunction, tree.InlineWindow, tree.BucketRange, tree.Rate, tree.InTable),
    *(tree.Every, tree.Absent, tree.Logical, tree.Repeat),
)
# For text that does not parse.
_LOOKS_LIKE_EVENTS: Final = re.compile(r"\bwindow\s+[\w:]+\s*\(|#\w|\bfrom\s+every\s", re.IGNORECASE)


class Way(Enum):
    VIEW = auto()
    EVENTS = auto()

    def statement(self, query: str, name: str) -> str:
        """The one that keeps the query's rows under this name."""
        if self is Way.VIEW:
            return f"CREATE VIEW {name_text(name)} AS\n{query};"
        if _is_classic(query):
            return f"{query}\ninsert into {name_text(name)};"
        return f"INSERT INTO {name_text(name)}\n{query};"


def is_of_event_language(query: str, topology: Topology) -> bool:
    """Whether it says or reads something that standard SQL has no meaning for."""
    if _is_classic(query):
        return True
    if (written := _as_event_query(query)) is None:
        return bool(_LOOKS_LIKE_EVENTS.search(query))
    own_inputs = {*topology.windows, *topology.aggregations, *topology.triggers}
    return any(
        isinstance(part, _ONLY_FOR_EVENTS)
        or (isinstance(part, tree.Source) and (part.unidirectional or part.stream.text in own_inputs))
        or (isinstance(part, tree.Source) and part.stream.text.startswith("!"))
        or (isinstance(part, tree.Step) and part.reference)
        or (isinstance(part, tree.Chain) and part.connective == "->")
        for part in parts_of(written)
    )


def treats_each_row_alone(query: str, planned: Topology, target: str) -> bool:
    """Whether the event query that fills `target` gives the rows that SQL would."""
    written = _as_event_query(query)
    # `FROM a, b` is a join in SQL, and a sequence in an event query.
    if written is None or isinstance(written.input, tree.Pattern) or written.selection.is_distinct:
        return False
    (selector,) = (node.selector for node in planned.nodes if isinstance(node, Query) and node.action.target == target)
    return not (selector.collapses or selector.order_by or selector.offset or selector.limit is not None)


def _is_classic(query: str) -> bool:
    return query[:4].lower() == "from"


def _as_event_query(query: str) -> tree.Query | None:
    try:
        written = parse(Way.EVENTS.statement(query, "Result")).statements[0]
    except ProgramError:
        return None
    return written if isinstance(written, tree.Query) else None
