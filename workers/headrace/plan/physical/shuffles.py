"""The rule `share-shuffle`: stages that read the same sources by the same key take their rows from one shuffle."""

from collections.abc import Hashable

from headrace.plan.physical.rules import SHARE_SHUFFLE
from headrace.plan.stages import Plan, Stage


def shared_shuffles(plan: Plan) -> dict[str, str]:
    """For each stage that can take its sources' rows from an earlier stage's shuffle, the name of that stage."""
    leaders: dict[Hashable, str] = {}
    followers = {}
    for stage in () if SHARE_SHUFFLE in plan.topology.rules_off else plan.stages:
        if (routes := _source_routes(stage)) and (leader := leaders.setdefault(routes, stage.name)) != stage.name:
            followers[stage.name] = leader
    return followers


def _source_routes(stage: Stage) -> tuple[Hashable, ...]:
    """How the sources' rows reach the stage, if it is keyed and they are all shuffled."""
    inlets = [inlet for inlet in stage.inlets if inlet.from_source]
    if stage.mode != "keyed" or any(inlet.routing != "keyed" for inlet in inlets):
        return ()
    return tuple((inlet.stream, inlet.key, inlet.cut, inlet.rejects_null) for inlet in inlets)
