"""Cuts a topology into stages, so that any number of tasks gives the rows of one. docs/planning.md has the rules."""

from dataclasses import replace

from headrace.plan.distribute.fingerprints import former_state_names, state_names
from headrace.plan.distribute.flow import Flow
from headrace.plan.distribute.fusion import fuse, senders
from headrace.plan.distribute.units import senders_first, units
from headrace.plan.distribute.views import with_view_names
from headrace.plan.model import Topology
from headrace.plan.stages import Plan


def split(topology: Topology) -> Plan:
    flow = Flow(topology)
    placed = fuse(flow, units(flow))
    groups = senders_first(flow, list(placed))
    stages = []
    for group in groups:
        inlets = tuple(
            replace(
                inlet, senders=tuple(placed[sender].name for sender in senders(flow, groups, group, [inlet.stream]))
            )
            for inlet in placed[group].inlets
        )
        stages.append(replace(placed[group], inlets=inlets))
    names = with_view_names(topology, stages, state_names(topology, stages))
    return Plan(topology, tuple(stages), names, former_state_names(topology, stages))
