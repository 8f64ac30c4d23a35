"""The rights in Kafka that a worker needs."""

from collections.abc import Collection

from headrace.connectors.kafka.errors import RIGHTS_HINT
from headrace.connectors.kafka.log import Admin
from headrace.connectors.kafka.rights import Operation, Right, transaction_right
from headrace.deployment.view_topics import changing_topics
from headrace.errors import HeadraceError
from headrace.runtime.layout import Layout
from headrace.runtime.names import Names


def rights_of(layout: Layout) -> list[Right]:
    """All that every run needs once its topics exist, with the right settings."""
    names = layout.names
    topics = [spec.name for spec in layout.topic_specs()]
    sources, sinks = {source.topic for source in layout.sources}, {*layout.sink_topics, names.dead_letters}
    own = set(topics) - sources - sinks
    by_operation: dict[Operation, Collection[str]] = {
        "Read": sources | own,
        "Write": sinks | own,
        # A worker deletes the records that have been delivered.
        "Delete": own - {names.changelog, names.clock},
        "DescribeConfigs": topics,
    }
    on_topics = [Right("topic", t, operation) for t in topics for operation, some in by_operation.items() if t in some]
    return [*first_rights(names), *on_topics]


def view_rights(layout: Layout, held: Collection[str] = ()) -> list[Right]:
    """To look for rows that an earlier run has left. Only a view that starts anew does, so others start without them.

    `held` are the topics of the changing views in the plan that ran before.
    """
    changing = {topic for view in layout.plan.topology.views for topic in changing_topics(layout, view)}
    return [Right("topic", topic, "Read") for topic in layout.sink_topics if topic in changing or topic in held]


def console_rights(layout: Layout) -> list[Right]:
    """To show dead letters and the latest rows of sinks."""
    return [Right("topic", topic, "Read") for topic in (layout.names.dead_letters, *layout.sink_topics)]


def first_rights(names: Names) -> list[Right]:
    """Those that do not depend on the stored plan."""
    operations: tuple[Operation, ...] = ("Read", "Write", "DescribeConfigs")
    on_plans = [Right("topic", names.plans, operation) for operation in operations]
    return [Right("group", names.app, "Read"), transaction_right(names.app), *on_plans]


def check_rights(admin: Admin, rights: Collection[Right]) -> None:
    """At the start, since one that is seldom used would stop the worker much later, or let a shuffle fill the disks."""
    if missing := admin.missing_rights(rights):
        raise HeadraceError(f"this Kafka user lacks {'; '.join(map(str, missing))}", RIGHTS_HINT)
