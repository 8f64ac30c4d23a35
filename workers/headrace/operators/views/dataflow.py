"""Runs a view's operators in order, each on all that has changed before it.

An operator that makes many changes passes them on in parts, and its readers take each part before it makes the next.
Only the view's own changes are gathered until the step ends, so no part is ever seen from outside.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from headrace.operators.views.changes import Change, RemembersRows, State, ViewOperator, consolidate, consolidate_keyed
from headrace.operators.views.links import Collector, Link, Pile
from headrace.rows import NEVER, WHOLE


class FirstRow(ViewOperator):
    def __init__(self, state: State) -> None:
        self._space = state.space("given", list)

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        if self._space.read[WHOLE]:
            return []
        self._space.edit[WHOLE].append(True)
        return [((), 1)]


class Concatenation(ViewOperator):
    revises_output = False

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        return list(chain.from_iterable(feeds))


@dataclass(frozen=True)
class Node:
    """With no operator it is an input, and `pending` holds what has come since the last step."""

    operator: ViewOperator | None = None
    links: Sequence[Link] = ()
    pending: list[Any] = field(default_factory=list)


class Dataflow:
    def __init__(self, nodes: Sequence[Node], output: Link, collector: Collector) -> None:
        self._nodes, self._output, self.collector = nodes, output, collector
        last = nodes[output.source].operator
        self._remembering = last if isinstance(last, RemembersRows) and not last.deadlines else None
        self._inputs = {at: node.pending for at, node in enumerate(nodes) if not node.operator}
        self._operators = {at: node.operator for at, node in enumerate(nodes) if node.operator}
        self._are_inputs = [not node.operator for node in nodes]
        self._multiplying = {at for at, node in enumerate(nodes) if any(link.sizes for link in node.links)}
        # By source: (operator, side, link).
        self._readers: list[list[tuple[int, int, Link]]] = [[] for _ in nodes]
        for at, operator in self._operators.items():
            operator.pass_on = partial(self._pass_on, at)
            for side, link in enumerate(nodes[at].links):
                self._readers[link.source].append((at, side, link))
        # By operator and side: its source's changes that it has yet to take. Readers share these lists.
        self._waiting: list[list[list[Any]]] = [[[]] * len(node.links) for node in nodes]
        self._whole_feeds = [
            {side: Pile(consolidate_keyed) for side, link in enumerate(node.links) if link.waits} for node in nodes
        ]
        # The operators whose output is held, since later parts may take it back and a reader might fail on it.
        self._revising: set[int] = set()
        self._revised = [Pile(consolidate) for _ in nodes]
        self._now_ms, self._is_done, self._is_in_parts = 0, self._are_inputs.copy(), False
        self._timed = [node.operator for node in nodes if node.operator and node.operator.deadlines]
        self._has_run = False
        self.rows_in = self.rows_out = 0
        # Those of `rows_out` that came from steps in parts.
        self.fanned_rows = 0

    @property
    def due_ms(self) -> int:
        return min([operator.due_ms for operator in self._timed]) if self._timed else NEVER

    def last_due_ms(self) -> int:
        queues = (deadlines.queue for operator in self._timed for deadlines in operator.deadlines)
        return max((due_ms for queue in queues for _, due_ms in queue.pending()), default=0)

    def has_work(self, now_ms: int) -> bool:
        return any(self._inputs.values()) or not self._has_run or self.due_ms <= now_ms

    @property
    def has_rows(self) -> bool:
        """Whether `rows` can give the whole view."""
        return self._remembering is not None

    def rows(self, keys: Sequence[Any] | None) -> list[Change]:
        assert self._remembering
        rows: list[Change] = self._output.apply(self._remembering.rows(keys))
        return rows

    def step(self, now_ms: int) -> list[Any]:
        """The view's changes or, if it only adds rows, those of its stream."""
        self._now_ms, self._is_done, self._is_in_parts = now_ms, self._are_inputs.copy(), False
        for at, pending in self._inputs.items():
            if pending:
                self.rows_in += len(pending)
                self._give(at, pending.copy())
                pending.clear()
        for at in self._operators:
            if not self._is_done[at]:
                self._run(at)
        self._has_run = True
        rows = self.collector.take()
        self.rows_out += len(rows)
        if self._is_in_parts:
            self.fanned_rows += len(rows)
        return rows

    def _run(self, at: int, is_last: bool = True) -> None:
        """Has an operator take what waits for it. `is_last` says that no more will come in this step."""
        operator, feeds = self._operators[at], self._waiting[at]
        self._waiting[at] = [[]] * len(feeds)
        links = self._nodes[at].links
        if not is_last and len(links) == 2 and self._is_done[links[0].source]:
            # A left row waits for all of the right side, or an outer join would give it as unmatched for a while.
            self._waiting[at][0], feeds[0] = feeds[0], []
        if at in self._multiplying:
            feeds = self._run_long_feeds(at, feeds)
        for side, link in enumerate(links):
            if link.waits and is_last:
                feeds[side] = self._whole_feeds[at][side].take()
            elif feeds[side]:
                feeds[side] = link.follow(feeds[side])
        if not is_last:
            if any(feeds):
                self._run_part(at, feeds)
            return
        is_needed = any(feeds) or not self._has_run or (operator.deadlines and operator.due_ms <= self._now_ms)
        out = operator.step(self._now_ms, feeds) if is_needed else []
        if at in self._revising:
            self._revising.remove(at)
            self._revised[at].add(out)
            out = self._revised[at].take()
        self._is_done[at] = True
        if out:
            self._give(at, out)

    def _run_long_feeds(self, at: int, given: list[list[Any]]) -> list[list[Any]]:
        """Runs the changes in parts if their feeds would make too many rows. Returns those that are left."""
        links = self._nodes[at].links
        cuts = list(map(Link.cut, links, given))
        if all(len(runs) == 1 for runs in cuts):
            return given
        self._is_in_parts = True
        # The right first, as a join would take them.
        for side in reversed(range(len(links))):
            for run in cuts[side]:
                self._run_part(at, [link.follow(run if own == side else []) for own, link in enumerate(links)])
                self._run_after(at)
        return [[]] * len(links)

    def _run_part(self, at: int, feeds: list[Any]) -> None:
        operator = self._operators[at]
        if operator.revises_output:
            self._revising.add(at)
        # Nothing may expire or become final while more of the step is to come.
        out = operator.step(-NEVER, feeds)
        if at in self._revising:
            self._revised[at].add(out)
        elif out:
            self._give(at, out)

    def _pass_on(self, at: int, part: list[Change]) -> None:
        self._is_in_parts = True
        if at in self._revising:
            self._revised[at].add(part)
        else:
            self._give(at, part)
            self._run_after(at)

    def _run_after(self, source: int) -> None:
        """Operators that need no unfinished one finish now, so that a part meets all its matches."""
        for at in self._operators:
            if at > source and not self._is_done[at]:
                self._run(at, all(self._is_done[link.source] for link in self._nodes[at].links))

    def _give(self, source: int, changes: list[Any]) -> None:
        for at, side, link in self._readers[source]:
            if link.waits:
                self._whole_feeds[at][side].add(link.follow(changes))
            else:
                waiting = self._waiting[at]
                waiting[side] = waiting[side] + changes if waiting[side] else changes
        if source == self._output.source:
            for run in self._output.cut(changes):
                self.collector.add(self._output.follow(run))
