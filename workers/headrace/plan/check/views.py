"""Checks `CREATE VIEW`: its options, its place among the other readers, and the stream that carries its changes."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.connectors import Endpoint, check_sink
from headrace.plan.check.context import Context
from headrace.plan.check.options import Annotations, Options
from headrace.plan.check.ordering import PendingQuery
from headrace.plan.check.suspects import parts_of
from headrace.plan.views.circuit import WEIGHT, View
from headrace.plan.views.outputs import arranging_options, database_table
from headrace.plan.views.terms import is_scalar

_INDEXED_COLUMNS = 4


class ViewChecker:
    def __init__(self, context: Context, definitions: list[tree.ViewDefinition]) -> None:
        # Here, so that a program with no view never pays for importing SQLGlot.
        from headrace.plan.views.planner import ViewPlanner

        self._context, self._definitions = context, definitions
        self._planner = ViewPlanner(context, definitions)
        # The views that go to a database, and where event queries name a view that they search as a table.
        self.stored_outside: set[str] = set()
        self._searched: set[Span] = set()

    def readers(self, others: Sequence[PendingQuery]) -> list[PendingQuery]:
        own = [written.name.text for written in self._definitions]
        if writer := next((other for other in others if other.writes in own), None):
            message = f"`{writer.writes}` is a view, so nothing can write to it"
            raise ProgramError(message, "write to a stream or a table that it reads", writer.statement.span)
        for other in others:
            tested = (part.table for part in parts_of(other.statement) if isinstance(part, tree.InTable))
            searched = [name for name in tested if name.text in own]
            other.reads += searched
            self._searched.update(name.span for name in searched)
        known = dict.fromkeys([*self._context.definitions, *(other.writes or "" for other in others), *own])

        def as_defined(name: tree.Name) -> tree.Name:
            close = [other for other in known if other.lower() == name.text.lower()]
            return replace(name, text=close[0]) if len(close) == 1 else name

        names = self._planner.names_read
        return [PendingQuery(written, reads=list(map(as_defined, names(written)))) for written in self._definitions]

    def define(self, written: tree.ViewDefinition) -> None:
        context, name = self._context, written.name.text
        annotations = Annotations(written.annotations, "a view")
        annotations.ignore("info")
        annotations.finish(context)
        is_retention = [option.key.lower() == "retention" for option in written.options]
        own, of_sink = ([o for o, it in zip(written.options, is_retention, strict=True) if it == w] for w in (1, 0))
        retention_ms = Options(own, "a view", written.name.span).duration_ms("retention")
        if own and written.is_final:
            hint = "remove it; to wait longer for late events, give the source a `lateness`"
            raise ProgramError("`retention` bounds corrections, and `EMIT FINAL` makes none", hint, own[0].span)
        view = self._planner.plan(written, retention_ms)
        options = Options(of_sink, "a view", written.name.span)
        options.expect("retention")
        is_sql = any(option.key.lower() == "type" and option.value.lower() == "sql" for option in of_sink)
        sinks = (self._sink(options, view),) if of_sink and not is_sql else ()
        fields = view.fields if view.adds_only else (*view.fields, WEIGHT)
        context.define(written.name, model.Stream(name, fields, (), sinks, span=written.name.span))
        context.views[name] = view
        if is_sql:
            external = {"table": name} | {option.key.lower(): option.value for option in options.take_rest()}
            # A key may hold nulls, so it is an index and no primary key.
            searched = range(len(view.fields)) if view.key is None else view.key
            index = tuple(at for at in searched if is_scalar(view.fields[at].type))[:_INDEXED_COLUMNS]
            indexes = (index,) if index and not view.adds_only else ()
            table = model.Table(database_table(name), view.fields, (), indexes, external=external, span=view.span)
            context.define(replace(written.name, text=table.name), table)
            self.stored_outside.add(name)

    def _sink(self, options: Options, view: View) -> model.Sink:
        sink = check_sink(self._context, options, Endpoint(view.name, view.fields))
        if not view.adds_only and (own := arranging_options(sink)):
            message = f"`{own[0]}` does not apply to a view whose rows can change"
            raise ProgramError(message, "remove it: a record's key is the columns that identify its row", sink.span)
        return sink

    def with_tables(self, query: tree.Query) -> tree.Query:
        """The query, with a table of its rows in the place of each view that its join can only search."""
        if not isinstance(join := query.input, tree.Join):
            return query
        views, sides = self._context.views, [join.left, join.right]
        for at in (1, 0):
            side, other = sides[at], sides[1 - at]
            if (view := views.get(side.stream.text)) and _is_bare(side):
                has_nothing_to_search = _is_bare(other) and not self._is_searchable(other)
                if not view.adds_only or has_nothing_to_search:
                    self._searched.add(side.stream.span)
                    table = replace(side.stream, text=self._context.rows_of(view).name)
                    sides[at] = replace(side, stream=table, alias=side.alias or side.stream)
        return replace(query, input=replace(join, left=sides[0], right=sides[1]))

    def _is_searchable(self, side: tree.Source) -> bool:
        view = self._context.views.get(side.stream.text)
        return not view.adds_only if view else not isinstance(self._context.find(side.stream.text), model.Stream)

    def finish(self, readers: Sequence[PendingQuery]) -> None:
        views = self._context.views
        queries = [reader for reader in readers if not isinstance(reader.statement, tree.ViewDefinition)]
        for query in queries:
            for name in query.reads:
                if name.text in views and not views[name.text].adds_only and name.span not in self._searched:
                    message = f"the rows of the view `{name.text}` can change, so it is no stream of events"
                    hint = (
                        "search it with `in` or a join with no window on it, read it in a view, or give it `EMIT FINAL`"
                    )
                    raise ProgramError(message, hint, name.span)
        self._refuse_cycles(readers)

    def _refuse_cycles(self, readers: Sequence[PendingQuery]) -> None:
        targets: dict[tuple[int, str], set[tuple[int, str]]] = {}
        for reader in readers:
            target = reader.statement.action.target if isinstance(reader.statement, tree.Query) else None
            for name in (name for name in reader.reads if name.span not in self._searched):
                written_to = reader.qualified(target.text if target else reader.writes or "")
                targets.setdefault(reader.qualified(name.text), set()).add(written_to)
        for written in self._definitions:
            reached: set[tuple[int, str]] = set()
            frontier = {view := (0, written.name.text)}
            while frontier := {after for name in frontier for after in targets.get(name, ())} - reached:
                reached |= frontier
            if view in reached:
                message = f"the rows of `{written.name.text}` come back to it, and a view can't use recursion"
                raise ProgramError(message, "write to a stream that it does not read", written.name.span)

    def with_times(self, stream: model.Stream, readers: Sequence[PendingQuery]) -> model.Stream:
        """A source with no `time=` takes the column that a view's windows go by, so that the clock follows it."""
        if not stream.sources or stream.name not in self._planner.assumed_times:
            return stream
        position, written = self._planner.assumed_times[stream.name]
        queries = (reader for reader in readers if not isinstance(reader.statement, tree.ViewDefinition))
        is_shared = any(name.text == stream.name for query in queries for name in query.reads)
        if is_shared or any(source.time not in (None, position) for source in stream.sources):
            message = f"`{written.name.text}` goes by a column of `{stream.name}` that is not its events' time"
            hint = f"give the source `time='{stream.fields[position].name}'`"
            raise ProgramError(message, hint, written.name.span)
        return replace(stream, sources=tuple(replace(source, time=position) for source in stream.sources))


def _is_bare(side: tree.Source) -> bool:
    return not any(isinstance(handler, tree.InlineWindow) for handler in side.handlers)
