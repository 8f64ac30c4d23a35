"""What the brokers have said about an app's topics."""

from collections.abc import Callable, Collection, Mapping
from typing import Final

from headrace.connectors.kafka.log import Admin, TopicInfo
from headrace.errors import HeadraceError, Outage
from headrace.runtime.layout import Layout
from headrace.state.errors import state_lost

# A broker that is starting may answer before it has heard of any topic.
_DELETED_AFTER_MS: Final = 15_000


class Topics:
    """It raises rather than take a topic that was made anew for the one before."""

    def __init__(self, layout: Layout, admin: Admin, clock_ms: Callable[[], int]) -> None:
        self._layout, self._admin, self._clock_ms = layout, admin, clock_ms
        # By topic: since when every answer has lacked it.
        self._missing_ms: dict[str, int] = {}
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
        earlier, self._missing_ms = self._missing_ms, {}
        topics, now_ms = self._admin.describe_topics(names), self._clock_ms()
        missing = (name for name in {*names, *earlier} if name in self._known and name not in topics)
        self._missing_ms = {name: earlier.get(name, now_ms) for name in missing}
        for name in names:
            before, now = self._known.get(name), topics.get(name)
            if name in self._missing_ms and now_ms - self._missing_ms[name] < _DELETED_AFTER_MS:
                raise Outage(f"Kafka does not know the topic {name} at the moment")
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
