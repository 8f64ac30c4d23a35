"""Checks `CREATE VIEW`: its options, its place among the other readers, and the stream that carries its changes."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.connectors import Endpoint, check_sink
from headrace.plan.check.context import Context
from headrace.plan.check.options import Annotations, Options
from headrace.plan.check.ordering import PendingQuery
from headrace.plan.views.circuit import WEIGHT


class ViewChecker:
    def __init__(self, context: Context, definitions: list[tree.ViewDefinition]) -> None:
        # Here, so that a program with no view never pays for importing SQLGlot.
        from headrace.plan.views.planner import ViewPlanner

        self._context, self._definitions = context, definitions
        self._planner = ViewPlanner(context, definitions)

    def readers(self, others: Sequence[PendingQuery]) -> list[PendingQuery]:
        own = [written.name.text for written in self._definitions]
        if writer := next((other for other in others if other.writes in own), None):
            message = f"`{writer.writes}` is a view, so nothing can write to it"
            raise ProgramError(message, "write to a stream or a table that it reads", writer.statement.span)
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
        sinks = (check_sink(context, options, Endpoint(name, view.fields)),) if of_sink else ()
        fields = view.fields if view.adds_only else (*view.fields, WEIGHT)
        context.define(written.name, model.Stream(name, fields, (), sinks, span=written.name.span))
        context.views[name] = view

    def finish(self, readers: Sequence[PendingQuery]) -> None:
        views = self._context.views
        queries = [reader for reader in readers if not isinstance(reader.statement, tree.ViewDefinition)]
        for query in queries:
            for name in query.reads:
                if name.text in views and not views[name.text].adds_only:
                    message = f"the rows of the view `{name.text}` can change, so it is no stream of events"
                    raise ProgramError(message, "read it in another view, or give it `EMIT FINAL`", name.span)
        self._refuse_cycles(readers)

    def _refuse_cycles(self, readers: Sequence[PendingQuery]) -> None:
        targets: dict[str, set[str]] = {}
        for reader in readers:
            target = reader.statement.action.target if isinstance(reader.statement, tree.Query) else None
            for name in reader.reads:
                targets.setdefault(name.text, set()).add(target.text if target else reader.writes or "")
        for written in self._definitions:
            reached: set[str] = set()
            frontier = {written.name.text}
            while frontier := {after for name in frontier for after in targets.get(name, ())} - reached:
                reached |= frontier
            if written.name.text in reached:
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
