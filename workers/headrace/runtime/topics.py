"""What the brokers have said about an app's topics."""

from collections.abc import Collection, Mapping

from headrace.connectors.kafka.log import Admin, TopicInfo
from headrace.errors import HeadraceError
from headrace.runtime.layout import Layout
from headrace.state.errors import state_lost


class Topics:
    """It raises rather than take a topic that was made anew for the one before."""

    def __init__(self, layout: Layout, admin: Admin) -> None:
        self._layout, self._admin = layout, admin
        self._known: dict[str, TopicInfo] = {}
        self.refresh()

    def __getitem__(self, name: str) -> TopicInfo:
        return self._known[name]

    def refresh(self) -> None:
        topics = self._describe([spec.name for spec in self._layout.topic_specs()])
        self._check_partitions(topics)
        self._known = topics

    def check_unchanged(self, names: Collection[str]) -> None:
        """Before a commit. A reader goes on at its old offset in a topic that was made anew, and does not say so."""
        if names:
            self._describe(names)

    def _describe(self, names: Collection[str]) -> dict[str, TopicInfo]:
        topics = self._admin.describe_topics(names)
        for name in names:
            before, now = self._known.get(name), topics.get(name)
            if now is None or (before and before.incarnation != now.incarnation):
                if name in self._layout.state_topics():
                    raise state_lost(name)
                raise HeadraceError(f"the topic {name} was deleted", hint="start the worker again")
        return topics

    def _check_partitions(self, topics: Mapping[str, TopicInfo]) -> None:
        layout = self._layout
        if (found := topics[layout.names.changelog].partitions) != layout.slot_count:
            raise HeadraceError(
                f"{layout.names.changelog} has {found} partitions, and the app has {layout.slot_count} slots",
                hint="only `headrace rescale` may change them. If one was interrupted, run it again",
            )
        check_declared_keys(layout, topics)


def check_declared_keys(layout: Layout, topics: Mapping[str, TopicInfo]) -> None:
    for source in (one for one in layout.sources if one.options.placed_by is not None and one.topic in topics):
        if (found := topics[source.topic].partitions) % layout.slot_count:
            raise HeadraceError(
                f"`{source.stream.name}` declares a key, but the {found} partitions of {source.topic} are not a "
                f"multiple of the {layout.slot_count} slots",
                hint="remove `key=` and the rows are shuffled. Or give the topic a multiple, or change the slots "
                "with `headrace rescale`",
            )
