"""Refuses a change of plan that would leave a view without some of its input, or its topic with untrue rows."""

import shlex
from collections.abc import Collection, Iterator

from headrace.connectors.kafka.log import Log
from headrace.deployment.description import Change, Description
from headrace.errors import HeadraceError
from headrace.plan.distribute.flow import Flow
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import is_compacted, joined_table, keeps_all_rows
from headrace.runtime.layout import Layout


def check_views(stored: Description, change: Change, layout: Layout, reset: Collection[str], log: Log) -> None:
    """A view that starts empty is filled from the tables and views that it reads. A stream's past is not kept."""
    for name, view in layout.plan.topology.views.items():
        if name in change.kept:
            continue
        missed = next(_missed(name, stored, change, layout), None)
        was_cleared = name in stored.views and name not in stored.state_names
        if missed and not (was_cleared or name in reset):
            raise HeadraceError(
                f"the view `{name}` would lack {missed}",
                hint="to compute it from the start of the topics, run it under another --name, or stop the app and run "
                f"`headrace reset`. To count only what comes from now on, pass --reset {shlex.quote(name)}",
            )
        is_same = name in stored.views and stored.views[name].state == layout.plan.state_names[name]
        if missed or not is_same:
            _check_topics_empty(view, layout, log)


def with_dependents(stored: Description, names: Collection[str]) -> set[str]:
    """These, and the state that views have computed from them."""
    found = set(names)
    for name, view in stored.views.items():
        if name in found or joined_table(name) in found or not found.isdisjoint(view.inputs):
            found |= {name, joined_table(name)} & stored.state_names.keys()
    return found


def _missed(view: str, stored: Description, change: Change, layout: Layout) -> Iterator[str]:
    """What the view would have been sent, had it been there from the start, and can't be given now."""
    topology, flow = layout.plan.topology, Flow(layout.plan.topology)
    consumed = {source.stream.name for source in layout.sources if source.label in stored.source_numbers}
    pending, seen = list(topology.views[view].inputs), set[str]()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        is_view = name in topology.views
        if name in change.kept and (name in topology.tables or (is_view and keeps_all_rows(topology.views[name]))):
            continue
        if name in consumed:
            yield f"the records of `{name.removesuffix('.feed')}` that `{layout.names.app}` has read already"
        elif name in change.kept and (is_view or name in topology.triggers):
            yield f"the earlier rows of `{name}`, which are not kept"
        for writer in (member for member in flow.members if name in (*member.writes, *member.changes)):
            pending += writer.view.inputs if writer.view else writer.reads


def _check_topics_empty(view: View, layout: Layout, log: Log) -> None:
    sinks = layout.plan.topology.streams[view.name].sinks
    topics = [layout.names.topic(sink.topic) for sink in sinks if not view.adds_only and is_compacted(view, sink)]
    for topic, found in log.describe_topics(topics).items() if topics else ():
        partitions = [(topic, number) for number in range(found.partitions)]
        if log.start_offsets(partitions) != log.end_offsets(partitions):
            raise HeadraceError(
                f"the view `{view.name}` starts anew, and the topic {topic} would keep rows that it no longer has",
                hint="delete the topic, or give the view another with WITH (topic='...')",
            )
