"""Joins neighbouring stages wherever that saves a shuffle and costs no parallelism."""

from collections.abc import Callable, Iterable, Sequence

from headrace.plan.distribute.flow import Flow, Group
from headrace.plan.distribute.placement import holds_state, one_task, place
from headrace.plan.distribute.units import find_knot
from headrace.plan.stages import Stage

Stages = dict[Group, Stage]


def fuse(flow: Flow, units: Sequence[Group]) -> Stages:
    """`units` come senders first."""
    # What one unit does to the order across keys is harmless once its readers have joined it on the same key. So
    # first join in hope, and then start again on the stages whose rows turn out to leave in the wrong order.
    stages = {unit: place(flow, unit, check_exits=False) for unit in units}
    _join_senders(flow, stages, units, lambda parts: _parallel(flow, stages, parts, check_exits=False))
    for group in list(stages):
        if place(flow, group, check_exits=True).mode != stages[group].mode:
            del stages[group]
            stages.update({unit: place(flow, unit, check_exits=True) for unit in units if unit <= group})
    _join_senders(flow, stages, units, lambda parts: _parallel(flow, stages, parts, check_exits=True))
    _join_senders(flow, stages, units, lambda parts: _single(flow, stages, parts))
    return stages


def senders(flow: Flow, groups: Iterable[Group], receiver: Group, streams: Iterable[str]) -> list[Group]:
    writers = {writer for name in streams for writer in flow.writers[name]} - receiver
    return [group for group in groups if not writers.isdisjoint(group)]


def _join_senders(
    flow: Flow, stages: Stages, units: Sequence[Group], joined: Callable[[Sequence[Group]], Stage | None]
) -> None:
    for unit in units:
        upstream = senders(flow, stages, _home(stages, unit), (name for member in unit for name in member.reads))
        upstream.sort(key=lambda group: stages[group].name)
        for attempt in [upstream] * (len(upstream) > 1) + [[group] for group in upstream]:
            parts = [*attempt, _home(stages, unit)]
            if all(part in stages for part in parts) and (stage := joined(parts)):
                whole = frozenset().union(*parts)
                # Joining opens new paths only to the senders' other receivers.
                forks = not whole.issuperset(later for part in attempt for m in part for later in flow.successors(m))
                if not (forks and find_knot(flow, [whole, *(group for group in stages if group not in parts)])):
                    for part in parts:
                        del stages[part]
                    stages[whole] = stage


def _home(stages: Stages, unit: Group) -> Group:
    return next(group for group in stages if unit <= group)


def _parallel(flow: Flow, stages: Stages, parts: Sequence[Group], *, check_exits: bool) -> Stage | None:
    stage = place(flow, frozenset().union(*parts), check_exits=check_exits)
    saves = _shuffles(stage) < sum(_shuffles(stages[part]) for part in parts)
    return stage if stage.mode != "single" and saves else None


def _single(flow: Flow, stages: Stages, parts: Sequence[Group]) -> Stage | None:
    if any(stages[part].mode != "single" for part in parts):
        return None
    reason = next((stages[part].reason for part in parts if holds_state(part)), stages[parts[0]].reason)
    return one_task(flow, frozenset().union(*parts), reason)


def _shuffles(stage: Stage) -> int:
    return sum(inlet.routing != "local" for inlet in stage.inlets)
