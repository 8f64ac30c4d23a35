"""What is stored about the plan that runs, and what a change of plan would do to its state."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Final

from msgspec import Struct, field

from headrace.connectors.kafka.log import Log
from headrace.deployment.adoption import adopt
from headrace.deployment.view_topics import changing_topics
from headrace.errors import HeadraceError, Outage
from headrace.plan.identity import fingerprint, module_digests
from headrace.plan.stages import Plan
from headrace.plan.views.circuit import View
from headrace.runtime.checkpoint.recovery import read_range
from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.layout import Layout
from headrace.runtime.names import Names
from headrace.runtime.starts import Start

MOST_SLOTS: Final = 256

# Version 1, of release 0.1.0, can't be computed any more.
_FINGERPRINT_VERSION: Final = 2

# Of the empty reads that `read_range` makes.
_PATIENCE: Final = 500


class StoredShuffle(Struct, frozen=True):
    receiver: str
    # The slot that reads each partition. In a topic that release 0.1.0 made, they repeat for each sender.
    slots: tuple[int, ...]
    # The other stages that share it.
    followers: tuple[str, ...] = ()

    @property
    def stages(self) -> tuple[str, ...]:
        return self.receiver, *self.followers


class StoredView(Struct, frozen=True):
    state: str
    inputs: tuple[str, ...]
    # Of its query, whichever stages run it.
    definition: str = ""
    # If it has a shuffle inside: the stage that is sent its changes.
    receiver: str = ""
    # Those that hold its rows, if they can change.
    topics: tuple[str, ...] = ()


class Description(Struct, frozen=True):
    """It holds names and fingerprints, and none of the program's text."""

    # Counts from 1. Of two records with the same revision, the first holds.
    revision: int
    fingerprint: str
    slot_count: int
    state_names: dict[str, str]
    homes: dict[str, int]
    source_numbers: dict[str, int]
    # By topic.
    shuffles: dict[str, StoredShuffle]
    # The stage of each query, partition, aggregation and view.
    stages: dict[str, str] = field(default_factory=dict)
    # Of the changelog and the shuffles: see `Names`.
    generation: int = 0
    # The admin command that is at work on the app, or was interrupted, and its process.
    unfinished: str = ""
    unfinished_by: str = ""
    # The ids of the changelog and the shuffles, by topic, once they have been created.
    incarnations: dict[str, str] = field(default_factory=dict)
    fingerprint_version: int = 1
    # The plan's `adopted`.
    adopted: dict[str, str] = field(default_factory=dict)
    # Each after those that it reads. A view stays here when `headrace reset --query` has cleared it.
    views: dict[str, StoredView] = field(default_factory=dict)
    # By source label.
    starts: dict[str, Start] = field(default_factory=dict)
    # The ids of the views' `topics`, once they have been created.
    view_topic_ids: dict[str, str] = field(default_factory=dict)

    def is_same_as(self, other: "Description") -> bool:
        """Another release may give one file's shuffle another name, and rows may still be under the old one."""
        return self.fingerprint == other.fingerprint and self.shuffles.keys() == other.shuffles.keys()

    def is_plan_of(self, layout: Layout) -> bool:
        """Of a plan that 0.1.0 stored, only its state, stages and shuffles can be compared."""
        other = describe(layout, 0)
        if self.fingerprint_version == other.fingerprint_version:
            return self.is_same_as(other)
        own, others = ({topic: one.followers for topic, one in plan.shuffles.items()} for plan in (self, other))
        return (self.state_names, self.stages, own) == (other.state_names, other.stages, others)

    # The source streams whose records with a null key take the detour, and the stages that they go to.
    detoured: tuple[tuple[str, str], ...] = ()

    def check_finished(self, app: str) -> None:
        if self.unfinished:
            raise HeadraceError(
                f"`headrace {self.unfinished}` is at work on `{app}`, or was interrupted",
                hint="wait for it to end, or run it again",
            )


DESCRIPTION_FORMAT: Final = Format("plan description", 1, Description)


@dataclass(frozen=True)
class Change:
    """Queries, tables, windows and so on, by what becomes of their state."""

    kept: tuple[str, ...]
    added: tuple[str, ...]
    dropped: tuple[str, ...]
    # Still there, but unable to use what they have stored.
    reset: tuple[str, ...]
    # By topic: the shuffles that some stages would not read any more, each with just those stages.
    abandoned: Mapping[str, StoredShuffle]
    # The old stages with a query whose rows would come by another way, and whether one goes to another stage.
    rerouted: tuple[str, ...]
    moves_queries: bool
    # The old stages that would no longer get the records in the detour.
    off_detour: tuple[str, ...]


def layout_after(stored: Description | None, plan: Plan, names: Names, slot_count: int) -> Layout:
    if stored is None:
        return Layout(plan, names, slot_count)
    plan = adopt(plan, stored.state_names, stored.adopted, from_first_release=stored.fingerprint_version == 1)
    homes = stored.homes if stored.slot_count == slot_count else {}
    followers = {topic: shuffle.followers for topic, shuffle in stored.shuffles.items()}
    names = replace(names, generation=stored.generation)
    layout = Layout(plan, names, slot_count, stored.source_numbers, homes, followers, stored.incarnations)
    layout.starts |= stored.starts
    return layout


def describe(layout: Layout, revision: int) -> Description:
    plan = layout.plan
    stages = [(stage.name, stage.mode, stage.nodes) for stage in plan.stages]
    states = sorted(plan.state_names.values())
    receivers = {name: stage.name for stage in plan.stages for name in stage.rests}
    # Without their topics, whose names hold the app's and the generation.
    shuffles = [(one.sender, one.receiver.name, len(one.senders) * len(one.receivers)) for one in layout.shuffles]
    return Description(
        revision=revision,
        fingerprint=fingerprint(
            _FINGERPRINT_VERSION, plan.topology.digest, stages, states, shuffles, layout.slot_count
        ),
        slot_count=layout.slot_count,
        state_names=dict(plan.state_names),
        homes=layout.homes,
        source_numbers=layout.source_numbers,
        shuffles={
            one.topic: StoredShuffle(one.receiver.name, one.receivers, tuple(one.receiver_names[1:]))
            for one in layout.shuffles
        },
        stages={node: stage.name for stage in plan.stages for node in (*stage.nodes, *stage.views)},
        generation=layout.names.generation,
        detoured=tuple(
            (inlet.stream, stage.name)
            for stage in plan.stages
            for inlet in stage.inlets
            if layout.trusts_key(stage, inlet)
        ),
        fingerprint_version=_FINGERPRINT_VERSION,
        adopted=dict(plan.adopted),
        starts=layout.starts,
        views={
            name: StoredView(
                plan.state_names[name],
                view.inputs,
                definition_of(view),
                receivers.get(name, ""),
                changing_topics(layout, name),
            )
            for name, view in plan.topology.views.items()
        },
    )


def definition_of(view: View) -> str:
    circuit = view.operators, view.output
    return fingerprint(*circuit, [field.name for field in view.fields], view.key, sorted(module_digests(circuit)))


def compare(old: Description, new: Description) -> Change:
    stored = set(old.state_names.values())
    kept = [
        name
        for name, state in new.state_names.items()
        if state in stored and old.homes.get(state) == new.homes.get(state)
    ]
    in_use = set(new.state_names.values())
    known = [name for name, state in new.state_names.items() if name in old.state_names or state in stored]
    abandoned = {}
    for topic, shuffle in old.shuffles.items():
        staying = new.shuffles[topic].stages if topic in new.shuffles else ()
        if leaving := [stage for stage in shuffle.stages if stage not in staying]:
            abandoned[topic] = StoredShuffle(leaving[0], shuffle.slots, tuple(leaving[1:]))
    left = [stage for node, stage in old.stages.items() if new.stages.get(node, stage) != stage]
    return Change(
        kept=tuple(kept),
        added=tuple(name for name in new.state_names if name not in known),
        dropped=tuple(name for name, state in old.state_names.items() if name not in known and state not in in_use),
        reset=tuple(name for name in known if name not in kept),
        abandoned=abandoned,
        rerouted=tuple(dict.fromkeys([*left, *(stage for shuffle in abandoned.values() for stage in shuffle.stages)])),
        moves_queries=bool(left),
        off_detour=tuple(stage for stream, stage in old.detoured if stream not in dict(new.detoured)),
    )


def read_description(log: Log, names: Names) -> Description | None:
    if not log.describe_topics([names.plans]):
        return None
    partition = (names.plans, 0)
    start, end = log.start_offsets([partition])[partition], log.end_offsets([partition])[partition]
    latest = None
    with closing(log.reader()) as reader, closing(read_range(reader, partition, start, end)) as pages:
        for attempt, records in enumerate(pages):
            if attempt > _PATIENCE:
                raise Outage(f"Kafka does not answer for {names.plans}")
            for record in records:
                found = DESCRIPTION_FORMAT.decode(record.value(), f"in {names.plans} at {record.offset()}")
                if latest is None or found.revision > latest.revision:
                    latest = found
    return latest


def write_description(log: Log, names: Names, description: Description) -> None:
    """Another writer may have come first: read it back to know."""
    log.announce(names.plans, DESCRIPTION_FORMAT.encode(description), wait=True)
