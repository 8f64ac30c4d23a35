"""Cuts a topology into stages, so that any number of tasks gives the rows of one. docs/planning.md has the rules."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from headrace.plan.distribute.exchanges import exchange_streams, ways_to_run
from headrace.plan.distribute.fingerprints import former_state_names, state_names
from headrace.plan.distribute.flow import Flow
from headrace.plan.distribute.fusion import fuse, senders
from headrace.plan.distribute.units import senders_first, units
from headrace.plan.distribute.views import with_view_names
from headrace.plan.model import Topology
from headrace.plan.stages import Plan, Stage


def split(topology: Topology, stored: Collection[str] = ()) -> Plan:
    """Views can run with a shuffle inside or without. They run in the way that keeps more `stored` state names."""
    flow = Flow(topology)
    placed = fuse(flow, units(flow))
    groups = senders_first(flow, list(placed))
    ways = []
    for group in groups:
        inlets = tuple(
            replace(
                inlet, senders=tuple(placed[sender].name for sender in senders(flow, groups, group, [inlet.stream]))
            )
            for inlet in placed[group].inlets
        )
        ways.append(ways_to_run(flow, group, replace(placed[group], inlets=inlets)))
    chosen = [own[0] for own in ways]
    for at in (at for at, own in enumerate(ways) if stored and len(own) > 1):
        chosen[at] = max(
            ways[at], key=lambda way: _kept(_plan(topology, [*chosen[:at], way, *chosen[at + 1 :]]), stored)
        )
    return _plan(topology, chosen)


def fitted(plan: Plan, stored: Collection[str]) -> Plan:
    """The plan as an app with these state names runs it."""
    topology, exchanges = plan.topology, exchange_streams(plan.stages)
    if not topology.views or _kept(plan, stored) == len(stored):
        return plan
    streams = {name: stream for name, stream in topology.streams.items() if name not in exchanges}
    return split(replace(topology, streams=streams), stored)


def _kept(plan: Plan, stored: Collection[str]) -> int:
    return len(set(stored).intersection(plan.state_names.values()))


def _plan(topology: Topology, groups: Iterable[Iterable[Stage]]) -> Plan:
    stages = [stage for group in groups for stage in group]
    if exchanges := exchange_streams(stages):
        topology = replace(topology, streams={**topology.streams, **exchanges})
    names = with_view_names(topology, stages, state_names(topology, stages))
    return Plan(topology, tuple(stages), names, former_state_names(topology, stages))
