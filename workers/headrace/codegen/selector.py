"""Code that turns a chunk of events into a chunk of output rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from headrace.codegen.aggregates import AggregateWriter
from headrace.codegen.columns import aggregates_of_columns
from headrace.codegen.context import Form, StageContext, guarded
from headrace.codegen.expressions import Scope
from headrace.codegen.groups import GroupsWriter, Tail
from headrace.codegen.module import Code
from headrace.codegen.project import Origin, ProjectWriter
from headrace.codegen.short_window import ShortWindow
from headrace.operators import chunks
from headrace.plan.expressions import Expr
from headrace.plan.physical import operators as op
from headrace.plan.physical.conditions import is_repeatable
from headrace.plan.physical.pipelines import Pipeline
from headrace.plan.physical.risks import Risks
from headrace.rows import CURRENT, EXPIRED, RESET


class SelectorWriter:
    """Use `output` around the `chunk`s that give one output chunk, and `enter`, `leave` and `reset` inside."""

    def __init__(
        self,
        context: StageContext,
        pipeline: Pipeline,
        reject: str,
        send: Callable[[Code, Form, str], None],
        restore: Callable[[Code], None] | None = None,
    ) -> None:
        """`reject` is the name of the query's `Context.reject`, and `send` writes what takes an output chunk.

        `restore` writes what adds again, through `enter(quietly=True)`, all the rows that the aggregates cover.
        """
        project, aggregate = pipeline.one(op.Project), pipeline.find(op.Aggregate)
        short, rate = pipeline.find(op.ShortWindow), pipeline.find(op.RateLimit)
        self._context, self._owner, self._reject, self._send = context, pipeline.name, reject, send
        self._selector = selector = project.selector
        self._wanted = pipeline.wanted
        self._projection = ProjectWriter(context, pipeline)
        self._is_local = isinstance(aggregate, op.LocalAggregate)
        # A result set's sum that overflows fails the result, not the row that was being added.
        self._must_fit = not isinstance(aggregate, op.ResultSetAggregate)
        # A snapshot sees every row, and each RESET.
        self._snapshot = rate is not None and rate.rate.keep == "snapshot"
        self._collapses = selector.collapses and not self._snapshot
        self._project_name: str | None = None
        self._steps: AggregateWriter | None = None
        self._window: ShortWindow | None = None
        if aggregate:
            self._steps = steps = AggregateWriter(
                context,
                pipeline.name,
                aggregate,
                keeps_row=pipeline.find(op.PeriodTotals) is not None,
                is_short=short is not None,
                restore=self._restore_short if short else restore,
            )
            if short:
                self._window = ShortWindow(short.length, self.tail, [*steps.prepared.values()])
        self._risks = Risks(selector, self._steps.prepared if self._steps else ())
        # A collapsed row is otherwise computed once, when the chunk ends.
        self._selects_at_once = not self._collapses or (project.is_running and self._risks.needs_each_result)

    @property
    def tail(self) -> Tail:
        assert self._steps
        return self._steps.groups.tail

    def prefetch_for(self, stream: str) -> None:
        """For one task that holds all groups: load those of a batch of this stream's rows together."""
        group_by, groups = self._selector.group_by, self._steps and self._steps.groups
        if isinstance(groups, GroupsWriter) and group_by and not self._is_local and all(map(is_repeatable, group_by)):
            groups.prefetch_for(stream, self._context.expressions.name(group_by))

    def notices(self, kind: int) -> bool:
        return kind in self._wanted or self._steps is not None

    @contextmanager
    def output(self, code: Code) -> Iterator[None]:
        code.line("output = []")
        yield
        with code.block("if output"):
            self._send(code, Form.MANY, "output")

    @contextmanager
    def chunk(self, code: Code, scope: Scope, quietly: bool = False) -> Iterator[None]:
        """Quiet events need no chunk: the aggregates are loaded, and no row comes out."""
        if quietly:
            yield
            return
        self.load(code)
        if self._collapses:
            code.line("last = {}")
        if self._projection.arranges:
            code.line("selected = []")
        self._scope = scope
        yield
        if self._collapses:
            code.line(
                f"{self._context.module.helper(chunks.collapse)}(last, {self._project()}, {self._projection.list})"
            )
        self._unload(code)
        if self._projection.arranges:
            code.line(f"output += {self._projection.arranged()}")

    def load(self, code: Code) -> None:
        if self._steps and self._is_local:
            self._steps.groups.begin_afresh(code)
        elif self._steps:
            self._steps.groups.load(code)

    @property
    def can_fail(self) -> bool:
        """Whether a row that enters can."""
        return self._risks.anywhere or bool(self._steps and self._steps.can_raise)

    @property
    def receipt(self) -> str:
        """Text for what `leave` needs to know of the row that has just entered."""
        return self._steps.receipt if self._steps else "()"

    def enter(
        self,
        code: Code,
        scope: Scope,
        origin: Origin,
        *,
        then: Sequence[str] = (),
        failed: Sequence[str] = (),
        quietly: bool = False,
    ) -> None:
        """A CURRENT event, followed by the statements of `then` or of `failed`. A quiet one gives no row or failure."""
        shows = CURRENT in self._wanted and not quietly
        if not (shows or self._steps or then):
            return
        if self._window:
            self._make_room(code, scope, in_chunk=True)
            then, failed = self._window.keep, self._window.keep_failed
        at_once = shows and self._selects_at_once
        report = "ignore(error)" if quietly else self._report(origin)
        with guarded(code, self.can_fail, report, *failed), self._where(code, scope):
            self._prepare(code, scope, with_risks=not (at_once or quietly))
            self._find_name(code, scope, in_chunk=not quietly, settles=not (shows or quietly))
            must_fit = self._must_fit and not quietly
            with self._added(code, must_fit, at_once or bool(self._risks.conditional)):
                if not (at_once or quietly):
                    self._try_conditional(code, scope)
                if shows:
                    self._show(code, CURRENT, scope, origin)
            code.line(*then)

    def leave(self, code: Code, scope: Scope, origin: Origin, *, by_receipt: bool, quietly: bool = False) -> None:
        """An EXPIRED event of a row that was counted. With `by_receipt`, the variable `receipt` says what it put in."""
        shows = EXPIRED in self._wanted and not quietly
        if not (shows or self._steps):
            return
        with ExitStack() as blocks:
            if not by_receipt:
                blocks.enter_context(guarded(code, self.can_fail, "ignore(error)"))
                blocks.enter_context(self._where(code, scope))
                self._prepare(code, scope)
            elif self._steps:
                self._steps.read_receipt(code)
            self._find_name(code, scope, in_chunk=not quietly, settles=not (shows or quietly))
            if self._steps:
                self._steps.remove(code, by_ticket=by_receipt)
            if shows:
                # Without aggregates or a receipt, a row that fails now has failed in the same way as it came.
                is_new = self._steps or by_receipt or CURRENT not in self._wanted
                with guarded(code, self.can_fail, self._report(origin) if is_new else "ignore(error)"):
                    self._show(code, EXPIRED, scope, origin)
            if self._steps:
                self._steps.drop_if_empty(code, lambda: self._settle(code) if shows else None)

    def pass_through(self, code: Code, scope: Scope, origin: Origin) -> None:
        """A PASSING event: its rows show the aggregates as they are."""
        assert self._steps
        with guarded(code, self.can_fail, self._report(origin)), self._where(code, scope):
            self._prepare(code, scope, with_risks=True)
            self._find_name(code, scope, in_chunk=True)
            self._steps.groups.find(code)
            for kind in sorted(self._wanted):
                with guarded(code, self.can_fail, self._report(origin)):
                    self._show(code, kind, scope, origin)
            self._steps.drop_if_empty(code, lambda: self._settle(code))

    @property
    def can_check(self) -> bool:
        """Whether `check` finds anything, and finds what `enter` would later."""
        prepared = list(self._steps.prepared) if self._steps else []
        can_refuse = self._risks.certain or (self._steps and self._steps.can_refuse)
        return bool(can_refuse) and all(map(is_repeatable, prepared))

    def check(self, code: Code, scope: Scope) -> None:
        """Raises for a row that will fail for its own values."""
        self._prepare(code, scope, with_risks=True)
        if self._steps:
            self._steps.check(code)

    def reset(self, code: Code) -> None:
        if self._steps:
            if self._collapses:
                with code.block("if last"):
                    code.line(f"{self._context.module.helper(chunks.settle_all)}(last, {self._project()})")
            self._steps.groups.reset(code)
        if self._snapshot:
            code.line(f"{self._projection.list}.append(({RESET}, None, None))")

    def gather(self, code: Code, scope: Scope) -> None:
        assert self._steps
        with guarded(code, self.can_fail, self._report(Origin())):
            self._prepare(code, scope, with_risks=True)
            self._find_name(code, scope)
            with self._added(code, True, bool(self._risks.conditional)):
                self._try_conditional(code, scope)
            code.line(f"{self._steps.last_row} = {scope.rows[0]}")

    def flush(self, code: Code) -> None:
        """As if the gathered rows came now as one chunk, with a RESET after them."""
        assert self._steps
        scope = Scope()
        with self.output(code), self.chunk(code, scope):
            with (
                self._steps.groups.each(code),
                code.block(f"if row := {self._steps.last_row}"),
                guarded(code, self.can_fail, self._report(Origin())),
            ):
                self._prepare(code, scope)
                self._name(code, scope)
                self._note(code, CURRENT, scope, Origin())
            self.reset(code)

    def give_one(self, code: Code, scope: Scope, origin: Origin) -> None:
        """A join's only pair, in a query with no aggregates."""
        may_be_none = self.can_fail or bool(self._selector.where or self._selector.having)
        code.line(*["out = None"] * bool(self._selector.where))
        with guarded(code, self.can_fail, self._report(origin), "out = None"), self._where(code, scope):
            self._projection.select_or_none(code, scope, origin)
        with code.block("if out is not None") if may_be_none else ExitStack():
            self._send(code, Form.ONE, "out")

    def give_total(self, code: Code, scope: Scope, origin: Origin) -> None:
        """The one row for a join's `matches`. If that raises, they are added one by one, which finds what fails."""

        def column(argument: Expr) -> str:
            return f"[{self._context.expressions.value(argument, scope)} for match in matches]"

        totals = aggregates_of_columns(self._context, self._owner, self._selector.aggregates, "len(matches)", column)
        with code.block("try"):
            code.line("match = matches[-1]")
            self._projection.select_or_none(code, replace(scope, known=totals), origin)
        with code.block("except Exception as failure"):
            code.line("ignore(failure)")
            with self.output(code), self.chunk(code, scope), code.block("for match in matches"):
                self.enter(code, scope, origin)
        with code.block("else"), code.block("if out is not None") if self._selector.having else ExitStack():
            self._send(code, Form.ONE, "out")

    def enter_directly(self, code: Code, scope: Scope, failed: Sequence[str] = ()) -> None:
        """The chunk's only wanted event, and its last. There is nothing to collapse, and no list is built."""
        having = self._selector.having
        if self._window:
            self._make_room(code, scope, in_chunk=False)
            failed = self._window.keep_failed
        with guarded(code, self.can_fail, self._report(Origin()), *failed, "out = None"):
            self._prepare(code, scope)
            self._find_name(code, scope)
            with self._added(code, True, self._risks.in_result):
                self._projection.select_or_none(code, self._in_scope(scope), Origin())
            code.line(*(self._window.keep if self._window else ()))
        self._unload(code)
        if having or self.can_fail:
            with code.block("if out is None"):
                code.line("return")
        self._send(code, Form.ONE, "out")

    def _note(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        values = [*self._noted(scope), scope.time, origin.row, origin.number]
        code.line(f"last[name] = ({kind}, key, name, {', '.join(values)})")

    def _unload(self, code: Code) -> None:
        if self._steps and self._is_local:
            self._steps.groups.end_afresh(code)

    def _report(self, origin: Origin) -> str:
        return f"{self._reject}(key, {origin.row}, error, {origin.number})"

    @contextmanager
    def _where(self, code: Code, scope: Scope) -> Iterator[None]:
        where = self._selector.where
        with code.block(f"if {self._context.expressions.test(where, scope)}") if where else ExitStack():
            yield

    @contextmanager
    def _added(self, code: Code, must_fit: bool, block_can_raise: bool) -> Iterator[None]:
        with self._steps.added(code, must_fit, block_can_raise) if self._steps else ExitStack():
            yield

    def _make_room(self, code: Code, scope: Scope, in_chunk: bool) -> None:
        assert self._window and self._steps
        with self._window.making_room(code):
            # A key's only group has the name of the row that is coming.
            self._find_name(code, scope, in_chunk, settles=in_chunk)
            self._steps.remove(code, by_ticket=False)
            self._steps.drop_if_empty(code)

    def _restore_short(self, code: Code) -> None:
        assert self._window and self._steps
        with self._window.each(code):
            self._steps.require_finite(code)
            self._find_name(code, Scope())
            with self._added(code, False, False):
                pass

    def _prepare(self, code: Code, scope: Scope, with_risks: bool = False) -> None:
        if self._steps:
            self._steps.prepare(code, scope)
        if with_risks:
            scope = replace(scope, known=self._steps.prepared if self._steps else {})
            code.line(*(self._context.expressions.value(part, scope) for part in self._risks.certain))

    def _try_conditional(self, code: Code, scope: Scope) -> None:
        scope = self._in_scope(scope)
        code.line(*(self._context.expressions.value(part, scope) for part in self._risks.conditional))

    def _name(self, code: Code, scope: Scope) -> None:
        group_by, scope = self._selector.group_by, replace(scope, known=self._steps.prepared if self._steps else {})
        code.line(f"name = {self._context.expressions.name(group_by, scope) if group_by else 0}")

    def _find_name(self, code: Code, scope: Scope, in_chunk: bool = False, settles: bool = False) -> None:
        """With `settles`, the group is about to change without giving a new row."""
        if (in_chunk and self._selector.collapses) or (self._steps and isinstance(self._steps.groups, GroupsWriter)):
            self._name(code, scope)
        if settles and self._steps:
            self._settle(code)

    def _settle(self, code: Code) -> None:
        if not self._selects_at_once:
            with code.block("if name in last"):
                code.line(f"{self._context.module.helper(chunks.settle)}(last, name, {self._project()})")

    def _show(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        if not self._selects_at_once:
            self._note(code, kind, scope, origin)
            return
        with self._projection.selected(code, self._in_scope(scope), origin):
            item = self._projection.item(str(kind))
            code.line(f"last[name] = [{item}]" if self._collapses else f"{self._projection.list}.append({item})")

    def _in_scope(self, scope: Scope) -> Scope:
        return self._steps.in_scope(scope) if self._steps else scope

    def _noted(self, scope: Scope) -> list[str]:
        return [*(scope.rows or [scope.steps]), *(["group", *self._steps.prepared.values()] if self._steps else [])]

    def _project(self) -> str:
        """The function that gives a group's row from what `event` noted."""
        if self._project_name is None:
            self._project_name = self._context.module.name("project")
            scope = replace(self._scope, rows=("left", "right")[: len(self._scope.rows)], time="time", steps="steps")
            origin = Origin("origin", "number")
            parameters = ", ".join(["kind", "key", "name", *self._noted(scope), "time", "origin", "number"])
            with (
                self._context.module.function(self._project_name, parameters) as code,
                guarded(code, self.can_fail, self._report(origin)),
                self._projection.selected(code, self._in_scope(scope), origin),
            ):
                code.line(f"return {self._projection.item('kind')}")
        return self._project_name
