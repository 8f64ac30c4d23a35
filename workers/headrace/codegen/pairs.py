"""Code for what a join does with each event: which pairs begin, and which end. One event's pairs are one chunk."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from headrace.codegen.context import Form
from headrace.codegen.expressions import Scope
from headrace.codegen.handlers import Flow
from headrace.codegen.module import Code
from headrace.codegen.project import Origin
from headrace.codegen.receipts import added_fields, each_covered, find_passing_rows, open_ledger, partition_key
from headrace.operators.ledger import PADDING, Ledger, PairLedger
from headrace.rows import CURRENT, EXPIRED, PASSING, RESET

if TYPE_CHECKING:
    from headrace.codegen.join import JoinWriter


def pair_scope(side: int, row: str, match: str = "match", time: str = "row[-1]") -> Scope:
    return Scope(rows=(row, match) if side == 0 else (match, row), time=time)


def _origin(side: int) -> Origin:
    return Origin("row", str(side))


class Tracking:
    # Writes what adds again the pairs that the aggregates cover.
    restore: Callable[[Code], None] | None = None

    def __init__(self, query: JoinWriter) -> None:
        self._query = query
        self._aggregates = bool(query.query.selector.aggregates)

    def before_change(self, code: Code) -> None:
        """Ahead of a change to either side."""
        if self.restore:
            self._query.selector.load(code)

    def other_kinds(self, code: Code, side: int) -> list[int]:
        """Ahead of a chunk of `events`. Gives the kinds that matter, besides CURRENT and RESET."""
        raise NotImplementedError

    def event(self, code: Code, side: int, kind: int, flow: Flow) -> None:
        raise NotImplementedError

    def _each_match(self, side: int, code: Code, kind: int, piece: Scope, prefetches: bool = False) -> None:
        """Probe, and keep no record of the pairs."""
        selector, origin, loop = self._query.selector, _origin(side), "for match in matches"
        scope = self._query.probe(code, side, kind, piece.rows[0], prefetches and piece.rows[0] == "row")
        with code.block("if matches"), selector.chunk(code, scope), code.block(loop):
            if kind == EXPIRED:
                selector.leave(code, scope, origin, by_receipt=False)
            else:
                (selector.enter if kind == CURRENT else selector.pass_through)(code, scope, origin)

    def _method(self, method: Callable[..., object]) -> str:
        return self._query.context.module.bind(method, method.__name__)


class Untracked(Tracking):
    """No pair leaves an aggregate. An expiring row finds its pairs by probing again."""

    def other_kinds(self, code: Code, side: int) -> list[int]:
        return [EXPIRED] * (self._query.wants_expired and not self._aggregates)

    def event(self, code: Code, side: int, kind: int, flow: Flow) -> None:
        if kind == RESET:
            self._query.reset(code)
            return
        prefetches = kind == CURRENT and flow.form is Form.ONE and not flow.from_window
        flow.through(code, kind, partial(self._each_match, side, prefetches=prefetches))


class TriggerTracked(Tracking):
    """A pair lasts as long as the row that found it, whatever becomes of its match."""

    def __init__(self, query: JoinWriter) -> None:
        super().__init__(query)
        self._side = query.probes.index(True)
        self._ledger = None if query.bare[self._side] else open_ledger(query, Ledger)
        self.restore = self._restore if self._ledger and self._aggregates else None

    def other_kinds(self, code: Code, side: int) -> list[int]:
        return [EXPIRED, *find_passing_rows(code, self._query, side, self._ledger)] if self._ledger else []

    def event(self, code: Code, side: int, kind: int, flow: Flow) -> None:
        if self._ledger is None:
            flow.through(code, kind, partial(self._come_and_go, side))
        elif kind == RESET:
            self._query.reset(code)
            code.line(*[f"{self._method(self._ledger.purge)}(key)"] * self._aggregates)
        elif kind == PASSING:
            flow.through(code, kind, partial(self._each_match, side))
        elif kind == CURRENT:
            self._keep(code, flow, quietly=False)
        else:
            code.line(f"receipts = {self._method(self._ledger.take)}(key, {side}, row)")
            self._leave(code, side, "row[-1]")
            if not self._aggregates:
                # Release 0.1.0 put this row in the window.
                with code.block("if receipts is None"):
                    flow.through(code, kind, partial(self._each_match, side))

    def _come_and_go(self, side: int, code: Code, kind: int, piece: Scope) -> None:
        code.line("receipts = []")
        self._enter(side, False, code, kind, piece)
        self._leave(code, side, "now")
        self._query.reset(code)

    def _keep(self, code: Code, flow: Flow, quietly: bool) -> None:
        assert self._ledger
        code.line("receipts = []")
        flow.through(code, CURRENT, partial(self._enter, self._side, quietly))
        code.line(f"{self._method(self._ledger.keep)}(key, {self._side}, row, receipts)")

    def _enter(self, side: int, quietly: bool, code: Code, kind: int, piece: Scope) -> None:
        query, selector = self._query, self._query.selector
        scope = query.probe(code, side, kind, piece.rows[0], quietly=quietly)
        rows = f"{added_fields(piece)}, match" if query.wants_expired else "(), None"
        with code.block("if matches"), selector.chunk(code, scope, quietly), code.block("for match in matches"):
            keep = f"receipts.append(({rows}, {selector.receipt}))"
            selector.enter(code, scope, _origin(side), then=[keep], quietly=quietly)

    def _leave(self, code: Code, side: int, time: str) -> None:
        selector, scope = self._query.selector, pair_scope(side, "piece", time=time)
        with (
            code.block("if receipts"),
            selector.chunk(code, scope),
            code.block("for added, match, receipt in receipts"),
        ):
            code.line("piece = (*row[:-1], *added, row[-1])")
            selector.leave(code, scope, _origin(side), by_receipt=True)

    def _restore(self, code: Code) -> None:
        with each_covered(code, self._query, self._side, self._query.chains[self._side]) as flow:
            self._keep(code, flow, quietly=True)


class BothSidesTracked(Tracking):
    """A pair lasts while both its rows are in their windows. A preserved row is padded while it has no pair."""

    def __init__(self, query: JoinWriter) -> None:
        super().__init__(query)
        topology, sides = query.context.topology, query.join.sides
        self._ledger = open_ledger(query, PairLedger)
        named = [topology.windows.get(side.name) for side in sides]
        # A named window that tells of no expiry would fill the ledger.
        self._followed = [not (window and window.outputs == "current") for window in named]
        self._keeps_rows = query.wants_expired or any(query.join.preserved)
        # Only a snapshot needs to hear that padding has ended or begun again.
        self._pads_quietly = not (query.query.rate and query.query.rate.keep == "snapshot")
        self._restore_name = query.context.module.name("restore")
        query.context.later(self._write_restore)
        if self._aggregates and any(self._followed):
            self.restore = lambda code: code.line(f"{self._restore_name}(key)")

    def before_change(self, code: Code) -> None:
        super().before_change(code)
        query = self._query
        # Windows may hold rows of release 0.1.0 with no aggregates stored, since nothing has matched yet. A partition's
        # instance would have to read all of a shared window to find out.
        if not any(side.name in query.context.topology.windows and partition_key(query, side) for side in query.inputs):
            with code.block(f"if {self._method(self._ledger.is_empty)}(key)"):
                code.line(f"{self._restore_name}(key)")

    def other_kinds(self, code: Code, side: int) -> list[int]:
        if self._query.same_period and all(self._query.join.preserved):
            # The side that closes first must not count the other's padded rows of the period before.
            with code.block(f"for row in {self._query.outgoing_rows(1 - side)}"):
                self._leave(code, 1 - side, "row", "now", padding_only=True)
        return [EXPIRED, *find_passing_rows(code, self._query, side, self._ledger)]

    def event(self, code: Code, side: int, kind: int, flow: Flow) -> None:
        """A RESET is not needed, since every row of a batch expires."""
        if kind == CURRENT:
            flow.through(code, kind, partial(self._enter, side, False))
        elif kind == PASSING:
            flow.through(code, kind, partial(self._each_match, side))
        elif kind == EXPIRED:
            self._leave(code, side, "row", "row[-1]")

    def _enter(self, side: int, quietly: bool, code: Code, kind: int, piece: Scope) -> None:
        query, selector, row = self._query, self._query.selector, piece.rows[0]
        code.line(
            f"own = {f'{self._method(self._ledger.enter)}(key, {side}, {row})' if self._followed[side] else None}"
        )
        scope = query.probe(code, side, kind, row, quietly=quietly)
        code.line(f"partners = {self._method(self._ledger.partners)}(key, {1 - side}, matches or ())")
        if quietly and self._followed[1 - side]:
            # A row that is yet to be restored makes the pair in its turn.
            code.line("partners = [pair for pair in partners if pair[0] is not None]")
        if query.join.preserved[side]:
            is_alone = "not partners" if quietly else "matches and matches[0][-1] is None"
            with code.block(f"if {is_alone}"):
                code.line(f"partners = [({PADDING}, {query.nulls(1 - side)})]")
        with (
            code.block("if partners"),
            selector.chunk(code, scope, quietly),
            code.block("for partner, match in partners"),
        ):
            if query.join.preserved[1 - side]:
                with code.block(f"if (receipt := {self._method(self._ledger.unpad)}(key, partner)) is not None"):
                    padded = pair_scope(side, query.nulls(side))
                    selector.leave(code, padded, _origin(side), by_receipt=True, quietly=quietly or self._pads_quietly)
            self._link(
                code, side, scope, f"own, partner, {f'{row}, match' if self._keeps_rows else 'None, None'}", quietly
            )
        if self._query.fleeting[side]:
            self._leave(code, side, row, "now")

    def _link(self, code: Code, side: int, scope: Scope, pair: str, quietly: bool) -> None:
        selector = self._query.selector
        code.line("counted = None")
        selector.enter(code, scope, _origin(side), then=[f"counted = {selector.receipt}"], quietly=quietly)
        code.line(f"{self._method(self._ledger.link)}(key, {pair}, counted)")

    def _leave(self, code: Code, side: int, row: str, time: str, padding_only: bool = False) -> None:
        query, scope = self._query, pair_scope(side, row, time=time)
        end = self._method(self._ledger.end_padding if padding_only else self._ledger.leave)
        with (
            code.block(f"if ended := {end}(key, {side}, {row})"),
            query.selector.chunk(code, scope),
            code.block("for alone, match, receipt in ended"),
        ):
            # The rows of one period leave together.
            if query.join.preserved[1 - side] and not query.same_period:
                with code.block("if alone is not None"):
                    nulls = query.nulls(side)
                    padded = pair_scope(side, nulls, time=time)
                    self._link(code, side, padded, f"alone, {PADDING}, None, {nulls}", self._pads_quietly)
            with code.block("if receipt is not None"):
                query.selector.leave(code, scope, _origin(side), by_receipt=True)

    def _write_restore(self) -> None:
        query = self._query
        with query.context.module.function(self._restore_name, "key") as code:
            query.selector.load(code)
            if (left := query.join.sides[0].name) in query.context.topology.windows:
                # A window that is delivering has moved on, so its former rows must do the searching.
                with code.block(f"if {query.shared.in_flight(left)}"):
                    self._restore_sides(code, (1, 0))
                    code.line("return")
            self._restore_sides(code, (0, 1))

    def _restore_sides(self, code: Code, sides: tuple[int, ...]) -> None:
        for side in sides:
            if self._followed[side] and not self._query.fleeting[side]:
                with each_covered(code, self._query, side, self._query.chains[side]) as flow:
                    flow.through(code, CURRENT, partial(self._enter, side, True))
