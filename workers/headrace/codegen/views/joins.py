"""The two loops of a join, one for the changes of each side.

Where a side's rows are given on their own, as unmatched ones are, each is stored with its count of matches.
"""

from headrace.codegen.module import Code
from headrace.codegen.views.context import ViewContext, names_for, tuple_of
from headrace.operators.views.changes import Deadlines, State
from headrace.operators.views.joins import HashJoin, Probe
from headrace.operators.views.runs import Log, OrderedRuns
from headrace.operators.views.sides import Bag, Ordered, Side
from headrace.plan.expressions import Column
from headrace.plan.views.circuit import Join

SIDES = ("left", "right")


class JoinWriter:
    def __init__(self, context: ViewContext, state: State, join: Join) -> None:
        self._context, self._join = context, join
        self._names = [names_for(stem, feed.row) for stem, feed in zip("ab", join.feeds, strict=True)]
        self._counts_matches = join.kind != "inner", join.kind == "full"
        self._sides = [self._side(state.part(name), side) for side, name in enumerate(SIDES)]

    def write(self) -> HashJoin:
        left, right = self._sides
        return HashJoin(left, right, [self._probe(0), self._probe(1)], is_inner=self._join.kind == "inner")

    def _side(self, state: State, side: int) -> Side:
        feed, band, horizon = self._join.feeds[side], self._join.bands[side], self._join.horizons[side]
        deadlines = Deadlines(state, horizon, len(feed.key)) if horizon else None
        keeps_all = feed.adds_only and not self._counts_matches[side]
        if band:
            kind = OrderedRuns if keeps_all and (not horizon or horizon.in_key) else Ordered
            return kind(state, deadlines, band.column.index, expires_by_key=bool(horizon and horizon.in_key))
        return (Log if keeps_all else Bag)(state, deadlines)

    def _probe(self, side: int) -> Probe:
        with self._context.function(f"join_{SIDES[side]}", "changes, out") as (code, name):
            code.line(f"kept = {'[]' if self._counts_matches[side] else 'changes'}")
            self._write_loop(code, side)
            code.line("return kept")
        probe: Probe = self._context.linked(name)
        return probe

    def _write_loop(self, code: Code, side: int) -> None:
        join, other = self._join, 1 - side
        own, theirs, bind = self._names[side], self._names[other], self._context.module.bind
        searched = self._sides[other]
        counts_own, counts_theirs = self._counts_matches[side], self._counts_matches[other]
        band = join.bands[other]
        bounds = [self._bound(end) for end in (band.low, band.high)] if band else []
        few = "" if counts_theirs or isinstance(searched, Bag) else f"{bind(searched.few, 'few')}.get(key) or "
        search = bind(searched.candidates if few and isinstance(searched, Ordered) else searched.find, "find")
        candidates = f"{few}{search}({', '.join(['key', *bounds])})"
        with code.block("for key, row, weight in changes"):
            code.line(f"{tuple_of(own)} = row", *["matches = 0"] * counts_own, *["moved = []"] * counts_theirs)
            found = tuple_of([*theirs, *["seen"] * counts_theirs])
            with code.block(f"for {found}, count in {candidates}"):
                self._test(code)
                if join.kind in ("inner", "left", "full"):
                    code.line(f"out.append(({self._output()}, weight * count))")
                if counts_own:
                    code.line("matches += count")
                if counts_theirs:
                    code.line(f"moved.append(({tuple_of(theirs)}, seen, count))")
                    self._turn(code, other)
            if counts_theirs:
                restore = bind(self._sides[other].change, "store")
                with code.block("for other, seen, count in moved"):
                    code.line(
                        f"{restore}(key, (*other, seen + weight), count)", f"{restore}(key, (*other, seen), -count)"
                    )
            if counts_own:
                for header, is_matched in (("if matches", True), ("else", False)):
                    with code.block(header):
                        self._alone(code, side, is_matched, "weight")
                code.line("kept.append((key, (*row, matches), weight))")

    def _bound(self, end: tuple[Column, int] | None) -> str:
        if end is None:
            return "None"
        name = self._names[end[0].side][end[0].index]
        return f"None if {name} is None else {name} + {end[1]}" if end[1] else name

    def _test(self, code: Code) -> None:
        context, join = self._context, self._join
        if join.condition:
            scope = context.scope(*((names, feed.row) for names, feed in zip(self._names, join.feeds, strict=True)))
            with code.block("try"), code.block(f"if not {context.expressions.test(join.condition, scope)}"):
                code.line("continue")
            with code.block("except Exception as error"):
                code.line(f"{context.module.bind(context.fail, 'fail')}(error, row, weight)", "continue")

    def _turn(self, code: Code, side: int) -> None:
        """A stored row gains its first match, or loses its last."""
        for header, is_matched in (("if not seen", True), ("elif not seen + weight", False)):
            with code.block(header):
                self._alone(code, side, not is_matched, "-count")
                self._alone(code, side, is_matched, "count")

    def _alone(self, code: Code, side: int, is_matched: bool, weight: str) -> None:
        if self._join.kind == "mark" or is_matched == (self._join.kind == "semi"):
            code.line(f"out.append(({self._output(side, is_matched)}, {weight}))")

    def _output(self, only: int | None = None, is_matched: bool = True) -> str:
        parts = [self._names[c.side][c.index] if only in (None, c.side) else "None" for c in self._join.outputs]
        return tuple_of(parts + [str(is_matched)] * (self._join.kind == "mark"))
