"""Statements may come in any order, so a query is checked only once the streams that it reads are known."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from headrace.errors import ProgramError
from headrace.language import limits, tree
from headrace.plan import model
from headrace.plan.check.context import Context
from headrace.plan.check.queries import names_read


@dataclass
class PendingQuery:
    """A query, an aggregation or a view, with the inner streams of the partition that it is in."""

    statement: tree.Query | tree.AggregationDefinition | tree.ViewDefinition
    inner_streams: dict[str, model.Stream] | None = None
    # Given only for a view, whose text is parsed apart.
    reads: list[tree.Name] = field(default_factory=list)
    writes: str | None = field(init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.statement, tree.ViewDefinition):
            self.reads = names_read(self.statement.input)
        if not isinstance(self.statement, tree.Query):
            self.writes = self.statement.name.text
        else:
            action = self.statement.action
            self.writes = action.target.text if action.target and action.verb == "insert" else None

    def qualified(self, name: str) -> tuple[int, str]:
        return id(self.inner_streams) if name.startswith("#") else 0, name


def when_ready(context: Context, readers: Sequence[PendingQuery]) -> Iterator[PendingQuery]:
    """Each reader in turn, with `context` set for it. The caller must define what it writes before taking the next."""
    ready = list(range(len(readers)))
    waiting: dict[tuple[int, str], list[int]] = defaultdict(list)
    while ready:
        reader = readers[place := heapq.heappop(ready)]
        context.inner_streams = reader.inner_streams
        if missing := next((name for name in reader.reads if not context.find(name.text)), None):
            waiting[reader.qualified(missing.text)].append(place)
            continue
        yield reader
        for woken in waiting.pop(reader.qualified(reader.writes or ""), []):
            heapq.heappush(ready, woken)
    if waiting:
        raise _first_cause(context, [readers[place] for place in sorted(p for ps in waiting.values() for p in ps)])
    context.inner_streams = None


def check_chains(context: Context, readers: Sequence[PendingQuery]) -> None:
    """Refuse too long a chain of queries that feed each other. A loop counts once round, and a table ends a chain."""
    readers_of: dict[tuple[int, str], list[PendingQuery]] = defaultdict(list)
    for reader in readers:
        for name in reader.reads:
            if not isinstance(context.find(name.text), model.Table | model.Aggregation):
                readers_of[reader.qualified(name.text)].append(reader)
    lengths: dict[tuple[int, str], int] = {}

    def length_from(reader: PendingQuery, before: int) -> int:
        target = reader.qualified(reader.writes or "")
        if target not in lengths and before < limits.MAX_CHAINED_QUERIES:
            lengths[target] = 0
            lengths[target] = max((length_from(after, before + 1) for after in readers_of[target]), default=0)
        length = 1 + lengths.get(target, 0)
        if before + length > limits.MAX_CHAINED_QUERIES:
            message = f"an event would pass through more than {limits.MAX_CHAINED_QUERIES} queries in a row"
            raise ProgramError(message, "merge some, or make two topologies linked by a topic", reader.statement.span)
        return length

    for reader in readers:
        length_from(reader, 0)


def _first_cause(context: Context, stuck: list[PendingQuery]) -> ProgramError:
    promised = {reader.qualified(reader.writes or "") for reader in stuck}
    in_cycle = []
    for reader in stuck:
        context.inner_streams = reader.inner_streams
        for name in reader.reads:
            if reader.qualified(name.text) not in promised:
                context.lookup(name, not_meant=reader.writes)
            elif not context.find(name.text):
                in_cycle.append(name)
    name = in_cycle[0]
    if any(isinstance(reader.statement, tree.ViewDefinition) and reader.writes == name.text for reader in stuck):
        message = f"`{name.text}` depends on itself, and a view can't use recursion"
        return ProgramError(message, "join a table to itself once for each level", name.span)
    message = f"the fields of `{name.text}` can't be inferred, since what fills it depends on it"
    return ProgramError(message, f"define it, as in `CREATE STREAM {name.text} (id string);`", name.span)
