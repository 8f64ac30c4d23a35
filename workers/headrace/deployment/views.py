"""Refuses a change of plan that would leave a view without some of its input, or its topic with untrue rows."""

import shlex
from collections.abc import Collection, Iterator, Mapping

from headrace.connectors.kafka.log import Log
from headrace.deployment.description import Change, Description, compare, definition_of
from headrace.deployment.incarnations import lost_topic
from headrace.deployment.view_topics import changing_topics, check_no_rows_left
from headrace.errors import HeadraceError
from headrace.plan.distribute.flow import Flow
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import joined_table, keeps_all_rows
from headrace.runtime.layout import Layout
from headrace.runtime.settings import Services


def check_views(stored: Description, change: Change, layout: Layout, reset: Collection[str], log: Log) -> set[str]:
    """A view that starts empty is filled from the tables and views that it reads. A stream's past is not kept.

    Returns the views that only move to other tasks, and are filled again with the rows that they had.
    """
    moved: set[str] = set()
    for name, view in layout.plan.topology.views.items():
        if name in change.kept:
            continue
        missed = next(_missed(name, stored, change, layout), None)
        was_cleared = name in stored.views and name not in stored.state_names
        if missed and not (was_cleared or name in reset):
            raise HeadraceError(
                f"the view `{name}` would lack {missed}",
                hint="to compute it from the start of the topics, run it in a file of its own under another --name. Or "
                "stop the app and run `headrace reset`, which starts all of it again. "
                f"To count only what comes from now on, pass --reset {shlex.quote(name)}",
            )
        is_same = name in stored.views and stored.views[name].state == layout.plan.state_names[name]
        if not missed and name in change.reset and _only_moves(view, stored, {*change.kept, *moved}):
            moved.add(name)
        elif missed or not is_same:
            # Also if it only adds rows from now on.
            sinks = layout.plan.topology.streams[name].sinks
            own = {layout.names.topic(sink.topic) for sink in sinks if sink.type == "kafka"}
            check_no_rows_left(name, own & {topic for one in stored.views.values() for topic in one.topics}, log)
    for name in layout.plan.topology.views:
        # A topic that is new to a view may have the rows of another, or its own from before it left that topic.
        held = stored.views[name].topics if name in stored.views else ()
        check_no_rows_left(name, [topic for topic in changing_topics(layout, name) if topic not in held], log)
    return moved


def kept_topic_ids(stored: Description, wanted: Description, services: Services) -> dict[str, str]:
    """Of the topics that go on holding a view's rows. Only changes go to them, so they must not have been deleted."""
    owners = {
        topic: name
        for name in compare(stored, wanted).kept
        if name in stored.views and name in wanted.views
        for topic in stored.views[name].topics
        if topic in wanted.views[name].topics and topic in stored.view_topic_ids
    }
    ids = {topic: stored.view_topic_ids[topic] for topic in owners}
    if ids and (lost := lost_topic(ids, services)):
        raise HeadraceError(
            f"the topic {lost} was deleted, and would lack the rows of the view `{owners[lost]}` that don't change",
            hint="give the view another with WITH (topic='...'), which is given all its rows. Or stop the app and run "
            f"`headrace reset --query {shlex.quote(owners[lost])}`, which fills it again from its tables and views",
        )
    return ids


def check_no_changes_lost(stored: Description, on_their_way: Mapping[str, int], views: Collection[str]) -> None:
    """`on_their_way` counts by stage. These views could not do without them, so nobody may accept the loss."""
    for name, view in stored.views.items():
        if name in views and on_their_way.get(view.receiver):
            raise HeadraceError(
                f"changes are on their way from one stage of the view `{name}` to the other",
                hint="run the app as it was until its input is quiet, stop it, and try again",
            )


def _only_moves(view: View, stored: Description, kept: Collection[str]) -> bool:
    is_same = view.name in stored.views and stored.views[view.name].definition == definition_of(view)
    return is_same and keeps_all_rows(view) and all(name in kept for name in view.inputs)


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
