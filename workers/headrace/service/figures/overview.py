"""What `/api/figures` answers: the reports of all an app's workers, put together."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import zip_longest
from typing import Any, Final, NamedTuple

from headrace.runtime.backfill import combined
from headrace.runtime.status import SlotStatus
from headrace.runtime.time_rules import TimeRules
from headrace.service.figures.board import Sight
from headrace.service.figures.rates import Rate
from headrace.service.figures.reports import Report, Totals
from headrace.service.figures.waits import Wait, waits_of
from headrace.service.health import now_ms, why_unhealthy
from headrace.service.nodes import Node

# A node is failing if its latest rows were rejected, and none has passed for this long before them.
_FAILING_MS: Final = 5000
# Every timed row waits a little. It is worth a mark once the slot's time has stood still for this long.
_HELD_MS: Final = 3000


class _Slot(NamedTuple):
    status: SlotStatus
    report: Report
    waits: list[Wait]

    @property
    def is_held(self) -> bool:
        return bool(self.waits) and self.report.still_ms.get(self.status.slot, 0) >= _HELD_MS


def overview(sight: Sight, nodes: Iterable[Node], rules: TimeRules) -> dict[str, Any]:
    reports = sight.reports
    # While a slot moves, two workers may tell of it. The later word holds.
    slots = {
        slot.slot: _Slot(slot, report, waits_of(slot, rules, report.at_ms))
        for report in sorted(reports, key=lambda report: report.status.heartbeat_ms)
        for slot in report.status.slots
    }
    owners = {slot: owner for report in reports for slot, owner in report.status.owners.items()}
    return {
        "now_ms": now_ms(),
        "workers": [_worker(report, report in sight.local) for report in reports],
        "slots": [
            _slot(slots[number], sight) if number in slots else {"slot": number, "owner": owners.get(number)}
            for number in sorted([*slots, *sight.unheard_slots])
        ],
        "missing": _missing(sight),
        "trends": _trends(reports),
        "state_unknown": _why_state_is_unknown(sight, [slot.status for slot in slots.values()]),
        "nodes": {node.id: _node(node, reports, slots.values()) for node in nodes},
        "backfill": _backfill(reports),
        "stalls": [{"worker": r.status.worker, **asdict(stall)} for r in reports for stall in r.status.stalls],
        "hot_keys": [asdict(key) for report in reports for key in report.status.hot_keys],
    }


def _worker(report: Report, is_local: bool) -> dict[str, Any]:
    status = report.status
    problem = status.problem or (why_unhealthy(status) if status.heartbeat_ms else None)
    facts = {"worker": status.worker, "local": is_local, "phase": status.phase, "ready": status.ready}
    return {**facts, "problem": problem, "in_per_s": report.trend[-1].in_per_s, "rebalances": status.rebalances}


def _slot(slot: _Slot, sight: Sight) -> dict[str, Any]:
    status = slot.status
    return {
        "slot": status.slot,
        "owner": slot.report.status.worker,
        "lag_records": sum(one.lag_records for one in status.inputs),
        "event_time_ms": status.event_time_ms,
        "state_entries": None if sight.outage or status.restoring else status.state_entries,
        "restored": status.restored_records / max(status.restore_total_records, 1) if status.restoring else None,
        "waits": [wait.why for wait in slot.waits],
    }


def _missing(sight: Sight) -> str | None:
    if not (unheard := sight.unheard_slots):
        return None
    why = f"workers share them through Redis: {sight.problem}" if sight.problem else "no owner has been heard from"
    return f"The figures leave out slot{'s' * (len(unheard) > 1)} {', '.join(map(str, unheard))}, since {why}"


def _why_state_is_unknown(sight: Sight, slots: Sequence[SlotStatus]) -> str | None:
    if sight.outage:
        return sight.outage
    if sight.unheard_slots or not slots:
        return "not every slot has been heard from"
    if any(slot.restoring for slot in slots):
        return "slots are being restored"
    if any(slot.state_bytes is None for slot in slots):
        return "Redis does not answer MEMORY USAGE"
    return None


def _trends(reports: Sequence[Report]) -> dict[str, list[float | None]]:
    """A value for each second of the last minute, which ends with the present one."""
    newest_first = zip_longest(*(reversed(report.trend) for report in reports))
    moments = [Totals(*map(sum, zip(*filter(None, each), strict=True))) for each in newest_first][::-1]
    readers: Mapping[str, Callable[[Totals], float | None]] = {
        "in_per_s": lambda one: one.in_per_s,
        "out_per_s": lambda one: one.out_per_s,
        "rejected_per_s": lambda one: one.rejected_per_s,
        "lag_records": lambda one: one.lag_records,
        "state_bytes": lambda one: one.state_bytes,
        "latency_ms": lambda one: 1000 * one.latency_sum_s / one.commits if one.commits else None,
    }
    return {name: list(map(read, moments)) for name, read in readers.items()}


def _node(node: Node, reports: Sequence[Report], slots: Iterable[_Slot]) -> dict[str, Any]:
    def rate(counters: Iterable[tuple[str, str]]) -> Rate:
        return sum((report.rate(*counter) for counter in counters for report in reports), Rate())

    taken, given, rejected = rate(node.counters_in), rate(node.counters_out), rate([("rows_rejected", node.name)])
    facts: dict[str, Any] = {
        "in_per_s": taken.per_s if node.counters_in else None,
        "out_per_s": given.per_s,
        "last_ms": given.last_ms or None,
        "rejected_per_s": rejected.per_s,
        "failing": rejected.last_ms > given.last_ms + _FAILING_MS,
    }
    if node.kind == "source":
        own = [(slot, wait.why) for slot in slots for wait in slot.waits if wait.stream == node.name]
        inputs = [one for slot in slots for one in slot.status.inputs if one.stream == node.name]
        facts["lag_records"] = sum(one.lag_records for one in inputs)
        facts["waits"] = list(dict.fromkeys(why for _, why in own))
        facts["held"] = any(slot.is_held for slot, _ in own)
    return facts


def _backfill(reports: Sequence[Report]) -> dict[str, Any] | None:
    if (backfill := combined([report.status.backfill for report in reports])) is None:
        return None
    return {**asdict(backfill), "fraction": backfill.fraction, "left_s": backfill.left_s, "sentence": backfill.sentence}
