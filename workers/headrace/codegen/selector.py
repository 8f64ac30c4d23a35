"""Code that turns a chunk of events into a chunk of output rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from headrace.codegen.aggregates import AggregateWriter
from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.groups import GroupsWriter, Tail
from headrace.codegen.module import Code
from headrace.codegen.project import Origin
from headrace.codegen.results import ResultsWriter
from headrace.codegen.row_steps import RowSteps
from headrace.codegen.short_window import ShortWindow
from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.physical import operators as op
from headrace.plan.physical.pipelines import Pipeline
from headrace.rows import CURRENT, EXPIRED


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
        aggregate, short = pipeline.find(op.Aggregate), pipeline.find(op.ShortWindow)
        self._context, self._selector, self.send = context, pipeline.one(op.Project).selector, send
        self._wanted = pipeline.wanted
        self._is_local = isinstance(aggregate, op.LocalAggregate)
        # A result set's sum that overflows fails the result, not the row that was being added.
        self._must_fit = not isinstance(aggregate, op.ResultSetAggregate)
        self._steps: AggregateWriter | None = None
        self._window: ShortWindow | None = None
        self._flushes_one_row = any(totals.gives_one for totals in pipeline.all(op.PeriodTotals))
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
        self.row = RowSteps(context, self._selector, self._steps, reject)
        self._risks = self.row.risks
        self._results = ResultsWriter(context, pipeline, self.row)
        self.projection = self._results.projection

    @property
    def tail(self) -> Tail:
        assert self._steps
        return self._steps.groups.tail

    def prefetch_for(self, stream: str) -> None:
        """For one task that holds all groups: load those of a batch of this stream's rows together."""
        group_by, groups = self._selector.group_by, self._steps and self._steps.groups
        if isinstance(groups, GroupsWriter) and group_by and not self._is_local and all(map(is_repeatable, group_by)):
            groups.prefetch_for(stream, self._context.expressions.name(group_by))

    @contextmanager
    def output(self, code: Code) -> Iterator[None]:
        code.line("output = []")
        yield
        with code.block("if output"):
            self.send(code, Form.MANY, "output")

    @contextmanager
    def chunk(self, code: Code, scope: Scope, quietly: bool = False) -> Iterator[None]:
        """Quiet events need no chunk: the aggregates are loaded, and no row comes out."""
        if quietly:
            yield
            return
        self.load(code)
        with self._results.chunk(code, scope):
            yield
        self._unload(code)
        if self.projection.arranges:
            code.line(f"output += {self.projection.arranged()}")

    def load(self, code: Code) -> None:
        if self._steps and self._is_local:
            self._steps.groups.begin_afresh(code)
        elif self._steps:
            self._steps.groups.load(code)

    @property
    def can_fail(self) -> bool:
        """Whether a row that enters can."""
        return self.row.can_fail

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
        at_once = shows and self._results.selects_at_once
        with self.row.guarded(code, None if quietly else origin, *failed), self.row.where(code, scope):
            self.row.prepare(code, scope, with_risks=not (at_once or quietly))
            self._find_name(code, scope, in_chunk=not quietly, settles=not (shows or quietly))
            must_fit = self._must_fit and not quietly
            with self.row.added(code, must_fit, at_once or bool(self._risks.conditional)):
                if not (at_once or quietly):
                    self.row.try_conditional_risks(code, scope)
                if shows:
                    self._results.show(code, CURRENT, scope, origin)
            code.line(*then)

    def leave(self, code: Code, scope: Scope, origin: Origin, *, by_receipt: bool, quietly: bool = False) -> None:
        """An EXPIRED event of a row that was counted. With `by_receipt`, the variable `receipt` says what it put in."""
        shows = EXPIRED in self._wanted and not quietly
        if not (shows or self._steps):
            return
        with ExitStack() as blocks:
            if not by_receipt:
                blocks.enter_context(self.row.guarded(code, None))
                blocks.enter_context(self.row.where(code, scope))
                self.row.prepare(code, scope)
            elif self._steps:
                self._steps.read_receipt(code)
            self._find_name(code, scope, in_chunk=not quietly, settles=not (shows or quietly))
            if self._steps:
                self._steps.remove(code, by_ticket=by_receipt)
            if shows:
                # Without aggregates or a receipt, a row that fails now has failed in the same way as it came.
                is_new = self._steps or by_receipt or CURRENT not in self._wanted
                with self.row.guarded(code, origin if is_new else None):
                    self._results.show(code, EXPIRED, scope, origin)
            if self._steps:
                self._steps.drop_if_empty(code, lambda: self._results.settle(code) if shows else None)

    def pass_through(self, code: Code, scope: Scope, origin: Origin) -> None:
        """A PASSING event: its rows show the aggregates as they are."""
        assert self._steps
        with self.row.guarded(code, origin), self.row.where(code, scope):
            self.row.prepare(code, scope, with_risks=True)
            self._find_name(code, scope, in_chunk=True)
            self._steps.groups.find(code)
            for kind in sorted(self._wanted):
                with self.row.guarded(code, origin):
                    self._results.show_now(code, kind, scope, origin)
            self._steps.drop_if_empty(code, lambda: self._results.settle(code))

    @property
    def can_check(self) -> bool:
        """Whether `check` finds anything, and finds what `enter` would later."""
        prepared = list(self._steps.prepared) if self._steps else []
        can_refuse = self._risks.certain or (self._steps and self._steps.can_refuse)
        return bool(can_refuse) and all(map(is_repeatable, prepared))

    def check(self, code: Code, scope: Scope) -> None:
        """Raises for a row that will fail for its own values."""
        self.row.prepare(code, scope, with_risks=True)
        if self._steps:
            self._steps.check(code)

    def reset(self, code: Code) -> None:
        self._results.reset(code)
        if self._steps:
            self._steps.groups.reset(code)

    def gather(self, code: Code, scope: Scope) -> None:
        assert self._steps
        with self.row.guarded(code, Origin()):
            self.row.prepare(code, scope, with_risks=True)
            self._find_name(code, scope)
            with self.row.added(code, True, bool(self._risks.conditional)):
                self.row.try_conditional_risks(code, scope)
            code.line(f"{self._steps.last_row} = {scope.rows[0]}")

    def flush(self, code: Code) -> None:
        """As if the gathered rows came now as one chunk, with a RESET after them."""
        assert self._steps
        scope = Scope()
        if self._flushes_one_row:
            self._flush_one_row(code, self._steps, scope)
            return
        with self.output(code), self.chunk(code, scope):
            with (
                self._steps.groups.each(code),
                code.block(f"if row := {self._steps.last_row}"),
                self.row.guarded(code, Origin()),
            ):
                self.row.prepare(code, scope)
                self.row.name_group(code, scope)
                self._results.note(code, CURRENT, scope, Origin())
            self.reset(code)

    def _flush_one_row(self, code: Code, steps: AggregateWriter, scope: Scope) -> None:
        code.line("out = None")
        with code.block(f"if row := {steps.last_row}"), self.row.guarded(code, Origin(), "out = None"):
            self.row.prepare(code, scope)
            self.projection.select_or_none(code, self.row.with_aggregates(scope), Origin())
        steps.groups.reset(code)
        with code.block("if out is not None"):
            self.send(code, Form.ONE, "out")

    def enter_directly(self, code: Code, scope: Scope, failed: Sequence[str] = ()) -> None:
        """The chunk's only wanted event, and its last. There is nothing to collapse, and no list is built."""
        having = self._selector.having
        if self._window and self._steps and self._steps.can_exchange and not (self.can_fail or having):
            self._exchange(code, scope, self._window, self._steps)
            return
        if self._window:
            self._make_room(code, scope, in_chunk=False)
            failed = self._window.keep_failed
        with self.row.guarded(code, Origin(), *failed, "out = None"):
            self.row.prepare(code, scope)
            self._find_name(code, scope)
            with self.row.added(code, True, self._risks.in_result):
                self.projection.select_or_none(code, self.row.with_aggregates(scope), Origin())
            code.line(*(self._window.keep if self._window else ()))
        self._unload(code)
        if having or self.can_fail:
            with code.block("if out is None"):
                code.line("return")
        self.send(code, Form.ONE, "out")

    def _exchange(self, code: Code, scope: Scope, window: ShortWindow, steps: AggregateWriter) -> None:
        """`enter_directly` for a row that can't fail. If it pushes one out, the group's number of rows stays."""
        with window.making_room(code, otherwise="group[0] += 1"):
            steps.step_totals(code, "-")
        self.row.prepare(code, scope)
        steps.step_totals(code, "+")
        self.projection.select_or_none(code, self.row.with_aggregates(scope), Origin())
        code.line(*window.keep)
        self.send(code, Form.ONE, "out")

    def _unload(self, code: Code) -> None:
        if self._steps and self._is_local:
            self._steps.groups.end_afresh(code)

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
            with self.row.added(code, False, False):
                pass

    def _find_name(self, code: Code, scope: Scope, in_chunk: bool = False, settles: bool = False) -> None:
        """With `settles`, the group is about to change without giving a new row."""
        if (in_chunk and self._selector.collapses) or (self._steps and isinstance(self._steps.groups, GroupsWriter)):
            self.row.name_group(code, scope)
        if settles and self._steps:
            self._results.settle(code)
