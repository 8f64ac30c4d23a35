"""One view in a task: where its inputs gather, and its operators."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Final, Literal

from headrace.codegen.context import Form, StageContext
from headrace.codegen.module import Code
from headrace.codegen.views.context import Fail, ViewContext
from headrace.codegen.views.feeds import FeedWriter, Shape, first_window_end, in_microseconds
from headrace.codegen.views.forecast import Search
from headrace.codegen.views.grouping import GroupingWriter
from headrace.codegen.views.operators import build_groups, build_operator
from headrace.codegen.views.outputs import view_state
from headrace.codegen.views.reals import ViewExpressions
from headrace.codegen.views.sizes import can_rehearse, write_sizes
from headrace.errors import RowError
from headrace.operators.views.changes import consolidate, consolidate_grouped, consolidate_keyed
from headrace.operators.views.dataflow import Dataflow, Node
from headrace.operators.views.joins import HashJoin
from headrace.operators.views.links import Link, Pile
from headrace.plan.views import circuit
from headrace.plan.views.circuit import LateCheck, View
from headrace.plan.views.parts import Received
from headrace.rows import Row

# For the operators that take no keyed changes: what they take, and how that is consolidated.
_SHAPES: Final[dict[type, tuple[Shape, Callable[[Any], Any] | None]]] = {
    circuit.Union: ("changes", None),
    circuit.Sessions: ("grouped", consolidate_grouped),
}


class CompiledView:
    def __init__(
        self,
        stage: StageContext,
        view: View,
        fail: Fail,
        prefix: str = "",
        shape: Shape | Literal["unfed"] | None = None,
    ):
        """The last two are for a part of a view: the start of its spaces' names, and the shape of its output."""
        self.name, self._view, self._stage, self._prefix = view.name, view, stage, prefix
        self.late_checks = view.late_checks
        about = f"view {view.name}" + (f", line {view.span.line}" if view.span else "")
        self.context = ViewContext(stage.module, ViewExpressions(stage.module, stage.host.function_of), about, fail)
        # Those of the joins that read an input directly.
        self.searches: list[Search] = []
        nodes = [self._node(position, plan) for position, plan in enumerate(view.operators)]
        plans = zip(view.operators, nodes, strict=True)
        # By input: a stream's rows, or else (row, weight).
        self.pending = {plan.name: node.pending for plan, node in plans if isinstance(plan, circuit.Scan)}
        shape = shape or ("events" if view.adds_only else "changes")
        output = list if shape == "unfed" else self.writer(view.output).write(shape, view.time)
        # Only totals are smaller than the rows that their feed makes.
        link = self._link(view.output, output) if shape == "unfed" else Link(view.output.source, output)
        self.dataflow = Dataflow(nodes, link, Pile(None if view.adds_only else consolidate))

    def entry(self, stream: str, form: Form) -> str:
        pending = self._stage.module.bind(self.pending[stream], "pending")
        is_weighted = stream in self._stage.topology.views and not self._stage.topology.views[stream].adds_only
        late_checks = self._view.late_checks.get(stream, ())
        with self.context.function("view", f"key, {form.value}") as (code, name):
            if form is Form.ONE or late_checks or is_weighted:
                with code.block("for row in rows") if form is not Form.ONE else nullcontext():
                    self._admit(
                        code, stream, late_checks, f"{pending}.append({'(row, row[-2])' if is_weighted else 'row'})"
                    )
            else:
                code.line(f"{pending}.extend(rows)")
        return name

    def _admit(self, code: Code, stream: str, late_checks: tuple[LateCheck, ...], statement: str) -> None:
        if not late_checks:
            code.line(statement)
            return
        time = f"row[{late_checks[0].time.index}]"
        with code.block(f"if {time} is None or {' or '.join(self._is_late(check, time) for check in late_checks)}"):
            code.line(f"{self._stage.module.bind(self._refuse, 'refuse')}({self._stage.module.literal(stream)}, row)")
        with code.block("else"):
            code.line(statement)

    def _is_late(self, check: LateCheck, time: str) -> str:
        instant = in_microseconds(time, check.time.type)
        if check.grid:
            # A window ends after its events, so most rows need only the first test.
            return f"({instant} < now * 1000 and {first_window_end(self.context, instant, check.grid)} <= now * 1000)"
        return f"{instant} < now * 1000{f' - {check.lag_us}' if check.lag_us else ''}"

    def _refuse(self, stream: str, row: Row) -> None:
        if row[self._view.late_checks[stream][0].time.index] is None:
            cause = "the event's time is null"
        elif self._view.final:
            cause = "the event is late, and the view's rows for its time are final; give the source more `lateness`"
        else:
            cause = "the event is older than the view's `retention`"
        self.context.fail(RowError(cause), row, 1, stream, is_late=True)

    def _node(self, position: int, plan: circuit.Operator) -> Node:
        if isinstance(plan, circuit.Scan):
            return Node()
        state = view_state(self._stage, self._view, f"{self._prefix}{position}")
        if isinstance(plan, circuit.Aggregate):
            [feed] = plan.feeds
            return Node(build_groups(self.context, state, plan, self.writer(feed)), [self._link(feed, list)])
        shape, merge = _SHAPES.get(type(plan), ("keyed", consolidate_keyed))
        links = []
        for side, feed in enumerate(plan.feeds):
            apply, own_merge = self.writer(feed).write(shape), None if feed.adds_only else merge
            # A window function would recompute its rows for each part, and a threshold has one row for each key.
            waits = isinstance(plan, circuit.Over) or (isinstance(plan, circuit.Threshold) and side == 1)
            links.append(
                Link(feed.source, apply, own_merge, waits=True) if waits else self._link(feed, apply, own_merge)
            )
        operator = build_operator(self.context, state, plan)
        if isinstance(plan, circuit.Join) and isinstance(operator, HashJoin):
            self._add_searches(plan, operator)
        return Node(operator, links)

    def _add_searches(self, plan: circuit.Join, join: HashJoin) -> None:
        for side, feed in enumerate(plan.feeds):
            scan = self._view.operators[feed.source]
            if isinstance(scan, circuit.Scan) and not isinstance(scan, Received) and can_rehearse(feed):
                keyed = FeedWriter(self.context.quiet(), feed, scan).write("keyed")
                own, other = join.sides[side], join.sides[1 - side]
                self.searches.append(Search(scan.name, scan.is_stream, keyed, own, other, plan.bands[1 - side]))

    def _link(self, feed: circuit.Feed, apply: Callable[[Any], Any], merge: Callable[[Any], Any] | None = None) -> Link:
        return Link(feed.source, apply, merge, write_sizes(self.context, feed, self._view.operators[feed.source]))

    def writer(self, feed: circuit.Feed) -> GroupingWriter:
        return GroupingWriter(self.context, feed, self._view.operators[feed.source])
