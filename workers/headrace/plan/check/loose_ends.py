"""Refuses a topology whose parts are sound but can't work together: a table that stays empty, or an endless loop."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.context import Context
from headrace.plan.check.ordering import PendingQuery
from headrace.plan.check.suspects import parts_of

# A stream, as `PendingQuery.qualified` names it, or a topic.
Place = tuple[int, str] | str


def refuse_empty_tables(context: Context, statements: Sequence[tree.Statement]) -> None:
    parts = list(parts_of(tuple(statements)))
    actions = (part for part in parts if isinstance(part, tree.Action) and part.verb in ("insert", "upsert"))
    filled = {action.target.text for action in actions if action.target}
    names = [part.table for part in parts if isinstance(part, tree.InTable)]
    names += [part.stream for part in parts if isinstance(part, tree.Source)]
    names += [tree.Name(view.span, name) for view in context.views.values() for name in view.inputs if view.span]
    for name in names:
        table = context.find(name.text)
        if isinstance(table, model.Table) and table.external is None and table.name not in filled:
            hint = (
                f"add a query that inserts into it, feed it from a topic with `CREATE TABLE {table.name} WITH "
                "(type='kafka', topic='...', primary.key='...')`, or read a database with `type='sql'`"
            )
            raise ProgramError(
                f"nothing writes to the table `{table.name}`, so it would always be empty", hint, name.span
            )
        if isinstance(table, model.NamedWindow) and table.name not in filled:
            message = f"nothing writes to the window `{table.name}`, so it would always be empty"
            raise ProgramError(message, f"add a query such as `INSERT INTO {table.name} FROM ...`", name.span)


def refuse_shared_view_topics(streams: Mapping[str, model.Stream], context: Context) -> None:
    """The topic of a view whose rows can change holds just those rows, by their keys."""
    changing = {name for name, view in context.views.items() if not view.adds_only}
    writers: dict[str, str] = {}
    for stream in streams.values():
        for sink in (sink for sink in stream.sinks if sink.type == "kafka"):
            first = writers.setdefault(sink.topic, stream.name)
            if first != stream.name and changing & {first, stream.name}:
                message = f"`{first}` and `{stream.name}` both write the topic '{sink.topic}', which is a view's"
                hint = "give each its own `topic`, or unite them in one view with `UNION ALL`"
                raise ProgramError(message, hint, sink.span or stream.span)


def refuse_loops(streams: Mapping[str, model.Stream], context: Context, readers: Sequence[PendingQuery]) -> None:
    """A table or an aggregation passes no event on, so it ends a path."""
    onward: dict[Place, list[Place]] = defaultdict(list)
    for reader in readers:
        for name in reader.reads:
            if reader.writes and not isinstance(context.find(name.text), model.Table | model.Aggregation):
                onward[reader.qualified(name.text)].append(reader.qualified(reader.writes))
    sinks = [(stream.name, sink) for stream in streams.values() for sink in stream.sinks if sink.type == "kafka"]
    for stream in streams.values():
        for topic in (topic for source in stream.sources for topic in source.topics):
            onward[topic].append((0, stream.name))
    for written, sink in sinks:
        onward[0, written].append(sink.topic)
    for written, sink in sinks:
        if (0, written) in _reached(sink.topic, onward):
            message = (
                f"`{written}` writes the topic '{sink.topic}' that feeds it, so each record would go round for ever"
            )
            raise ProgramError(message, "give the sink another `topic`", sink.span)


def _reached(start: Place, onward: Mapping[Place, Sequence[Place]]) -> set[Place]:
    reached, pending = set[Place](), [start]
    while pending:
        new = set(onward.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached
