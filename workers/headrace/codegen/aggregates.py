"""Code that steps a selector's aggregates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from headrace.codegen.context import StageContext, guarded
from headrace.codegen.expressions import Scope, can_raise
from headrace.codegen.groups import GroupsWriter, OneGroupWriter
from headrace.codegen.module import Code
from headrace.codegen.totals import InlineTotal
from headrace.operators.aggregators import exact
from headrace.operators.aggregators.totals import Sum
from headrace.operators.contracts import Aggregator, OrderedAggregator
from headrace.operators.groups import GroupLayout
from headrace.plan.expressions import AggregateValue, Expr, Timestamp, Type, walk
from headrace.plan.physical.operators import Aggregate
from headrace.plan.physical.rewrites import INLINED_TOTALS


@dataclass(frozen=True)
class Called:
    """An aggregator, with the text for its state and its arguments."""

    aggregator: Aggregator
    state: str
    arguments: list[str]
    # For an inlined `min` or `max`, whose state is the best value so far: the operator by which another beats it.
    beats: str | None


class AggregateWriter:
    """`prepare` computes a row's values, and `added` or `remove` then steps the aggregates by them."""

    def __init__(
        self,
        context: StageContext,
        owner: str,
        aggregate: Aggregate,
        *,
        keeps_row: bool,
        is_short: bool,
        restore: Callable[[Code], None] | None,
    ) -> None:
        """With `keeps_row`, a group has a place for its last row. `restore` writes what adds the covered rows again."""
        self._context = context
        self.prepared = {expr: f"value{number}" for number, expr in enumerate(aggregate.stepped_by)}
        # A group starts with its number of rows.
        blank: list[object] = [0]
        self._totals: list[InlineTotal] = []
        self._called: list[Called] = []
        self._results: dict[Expr, str] = {}
        aggregators: dict[int, Aggregator] = {}
        for number, call in enumerate(aggregate.calls):
            arguments = [self.prepared.get(each) or context.expressions.value(each) for each in call.arguments]
            result = AggregateValue(number, type=call.bound.returns)
            if number in aggregate.inlined and call.name in INLINED_TOTALS:
                always_fits = is_short and all(each.type is Type.INT for each in call.arguments)
                self._totals.append(InlineTotal(context.module, call, len(blank), "".join(arguments), always_fits))
                self._results[result] = self._totals[-1].result
                blank += self._totals[-1].blank
            else:
                own = context.bind_operator(owner, f"aggregate{number}", removes=aggregate.removes).context
                aggregator = call.bound.build(own)
                is_inlined = number in aggregate.inlined and call.arguments[0] in self.prepared
                beats = {"min": "<", "max": ">"}[call.name] if is_inlined else None
                if not beats:
                    aggregators[len(blank)] = aggregator
                self._called.append(Called(aggregator, f"group[{len(blank)}]", arguments, beats))
                self._results[result] = self._called[-1].state if beats else self._call(self._called[-1], "value")
                blank.append(None)
        self._reals = [total for total in self._totals if total.is_real]
        totalled = [call.arguments[0] for call in aggregate.calls if call.name in ("sum", "avg", "stdDev")]
        self._finite = [expr for expr in self.prepared if exact.is_real(expr.type) and expr in totalled]
        self._ordered = [each for each in self._called if isinstance(each.aggregator, OrderedAggregator)]
        self.last_row = f"group[{len(blank)}]"
        blank += [None] * keeps_row

        counts = [total.place for total in self._totals if total.call.name == "count" and total.blank]
        # A short window holds the very values that went in, so its counts and whole sums never drifted.
        was_exact = is_short and not (
            counts or self._called or any(t.is_real or t.call.name == "avg" for t in self._totals)
        )
        self._layout = GroupLayout(blank, aggregators, counts, rebuilds=restore is not None and not was_exact)
        self.groups = (
            OneGroupWriter(context, owner, self._layout, restore)
            if aggregate.has_one_group and aggregate.ttl_ms is None
            else GroupsWriter(context, owner, self._layout, restore, aggregate.ttl_ms)
        )

    @property
    def can_refuse(self) -> bool:
        """Whether a row can fail for its own values."""
        return bool(self._called or self._finite) or can_raise(*self.prepared)

    @property
    def can_raise(self) -> bool:
        return self.can_refuse or any(total.can_overflow for total in self._totals)

    def prepare(self, code: Code, scope: Scope) -> None:
        for expr, name in self.prepared.items():
            code.line(f"{name} = {self._context.expressions.value(expr, scope)}")
        self.require_finite(code)

    def require_finite(self, code: Code) -> None:
        for name in map(self.prepared.__getitem__, self._finite):
            # Only NaN and infinity leave something when taken from themselves.
            with code.block(f"if {name} and {name} - {name}"):
                code.line(f"{self._context.module.helper(exact.require_finite)}({name})")

    def check(self, code: Code) -> None:
        """Raises for prepared values that an aggregator will refuse whatever it holds."""
        for each in self._called:
            if type(each.aggregator).check is not Aggregator.check:
                code.line(f"{self._context.module.bind(each.aggregator.check, 'check')}({', '.join(each.arguments)})")

    @property
    def receipt(self) -> str:
        """Text for what the row that was just added put in."""
        tickets = (f"{self._context.module.bind(each.aggregator, 'aggregator')}.last_ticket" for each in self._ordered)
        return f"({''.join(f'{part}, ' for part in (*self.prepared.values(), *tickets))})"

    def read_receipt(self, code: Code) -> None:
        """In place of `prepare`, for the variable `receipt`."""
        if names := [*self.prepared.values(), *(f"ticket{number}" for number in range(len(self._ordered)))]:
            code.line(f"{', '.join(names)}, = receipt")

    @contextmanager
    def added(self, code: Code, must_fit: bool, block_can_raise: bool) -> Iterator[None]:
        """Add the row and run the block. If either raises, the aggregates are left as they were."""
        self.groups.find(code)
        self._step(code, "+")
        overflows = must_fit and any(total.can_overflow for total in self._totals)
        # An inlined `min` or `max` can't raise. If nothing after it can either, it needs no undoing.
        last = [] if block_can_raise else [each for each in self._called if each.beats]
        undone = [each for each in self._called if each not in last]
        if undone or self._reals or overflows or block_can_raise:
            with self._undone_on_error(code, undone, must_fit):
                if not last:
                    yield
                    return
        for each in last:
            self._add(code, each, each.state, must_fit)
        yield

    @contextmanager
    def _undone_on_error(self, code: Code, called: list[Called], must_fit: bool) -> Iterator[None]:
        """The steps that can raise, and then the block."""
        code.line(*(f"total{number} = {total.total}" for number, total in enumerate(self._reals)))
        code.line(*["called = 0"] * bool(called))
        with code.block("try"):
            for total in self._totals if must_fit else ():
                total.check(code)
            for total in self._reals:
                total.step_real(code, "+", must_fit)
            for number, each in enumerate(called):
                code.line(f"before{number} = {each.state}")
                self._add(code, each, f"before{number}", must_fit)
                code.line(f"called = {number + 1}")
            yield
        with code.block("except Exception as error"):
            code.line("ignore(error)")
            self._undo(code, called)
            code.line("raise")

    def remove(self, code: Code, by_ticket: bool) -> None:
        self.groups.find(code)
        self._step(code, "-")
        for total in self._reals:
            total.step_real(code, "-")
        for each in self._called:
            has_ticket = by_ticket and each in self._ordered
            call = self._call(each, *(("withdraw", f"ticket{self._ordered.index(each)}") if has_ticket else ["remove"]))
            # A user's aggregator that raises must not keep the row in the others.
            with guarded(code, True, "ignore(error)"):
                code.line(f"{each.state} = {call}")

    @property
    def can_exchange(self) -> bool:
        """Whether `step_totals` is all that a row needs to enter or leave, beside the count of rows."""
        return isinstance(self.groups, OneGroupWriter) and not (self._called or self._reals)

    def step_totals(self, code: Code, sign: str) -> None:
        for total in self._totals:
            total.step(code, sign)

    def drop_if_empty(self, code: Code, before: Callable[[], None] = lambda: None) -> None:
        if not self._layout.outlives_rows:
            with code.block("if not group[0]"):
                before()
                self.groups.drop(code)

    def in_scope(self, scope: Scope) -> Scope:
        """The scope, with the prepared values and the aggregates of `group`."""
        # A row that leaves shows the time of leaving, though it takes out the time that it put in.
        timeless = {e: name for e, name in self.prepared.items() if not any(isinstance(p, Timestamp) for p in walk(e))}
        return replace(scope, known=timeless | self._results)

    def _step(self, code: Code, sign: str) -> None:
        code.line(f"group[0] {sign}= 1")
        self.step_totals(code, sign)

    def _add(self, code: Code, called: Called, before: str, must_fit: bool) -> None:
        if not called.beats:
            method = "add_unchecked" if isinstance(called.aggregator, Sum) and not must_fit else "add"
            code.line(f"{called.state} = {self._call(called, method)}")
            return
        [value] = called.arguments
        # NaN beats nothing, and does not equal itself.
        with code.block(
            f"if {value} is not None and ({value} == {value} if {before} is None else {value} {called.beats} {before})"
        ):
            code.line(f"{called.state} = {value}")

    def _undo(self, code: Code, called: list[Called]) -> None:
        for number, each in enumerate(called):
            with code.block(f"if called > {number}"):
                code.line(f"{each.state} = {self._call(each, 'undo', f'before{number}')}")
        code.line(*(f"{total.total} = total{number}" for number, total in enumerate(self._reals)))
        self._step(code, "-")
        self.drop_if_empty(code)

    def _call(self, called: Called, method: str, *first: str) -> str:
        function = self._context.module.bind(getattr(called.aggregator, method), method)
        return f"{function}({', '.join(['key', called.state, *first, *called.arguments])})"
