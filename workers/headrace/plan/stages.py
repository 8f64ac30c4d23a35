"""A topology cut into stages: sets of queries that run together on one key, or as a single task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from headrace.plan.expressions import Expr
from headrace.plan.model import Topology
from headrace.plan.views.circuit import View
from headrace.plan.views.parts import Part


@dataclass(frozen=True)
class Inlet:
    """How one stream's rows reach some of a stage's nodes.

    `routing` says which task gets a row:
    - `local`: the one in the slot that read it. Only a source is local, and `key` is then its declared key, if any.
      In a stage of one task, that task's slot reads all the source's partitions.
    - `keyed`: that of `key`, through a shuffle. A key that raises counts as null, and the reader rejects the row.
    - `single`: the stage's only task.
    - `broadcast`: every task, to feed a replicated table.

    `cut` says what a sender does with a chunk before it routes by key:
    - `runs`: each run of one key travels as a chunk.
    - `groups`: all rows of one key travel as a chunk.
    - `none`: the chunk stays whole. Every inlet but a keyed one has this; a local one takes the key of its first row.
    """

    stream: str
    readers: tuple[str, ...]
    # The stages that write the stream. `from_source` adds the stream's own topics.
    senders: tuple[str, ...] = ()
    from_source: bool = False
    routing: Literal["local", "keyed", "single", "broadcast"] = "single"
    key: Expr | None = None
    cut: Literal["runs", "groups", "none"] = "none"
    # Its readers are partitions, which reject a row with a null key before they cut runs. So such a row ends no run.
    rejects_null: bool = False


@dataclass(frozen=True)
class Stage:
    name: str
    # "free" needs no key, and holds no state but copies of replicated tables.
    mode: Literal["free", "keyed", "single"]
    # The names of its nodes, in the topology's order, and of its tables, named windows and triggers.
    nodes: tuple[str, ...]
    shared: tuple[str, ...]
    # A stream's rows that are written inside the stage reach its readers there directly.
    inlets: tuple[Inlet, ...]
    # The streams whose rows leave the stage, for a sink or another stage. One stage has all the writers of a stream
    # that has a sink. A record reaches a stage through one inlet at most, however many stages lie between.
    outlets: tuple[str, ...]
    # The rule that set the mode, in words.
    reason: str = ""
    # For each query or aggregation that runs apart for each key: the key on each of its inputs (one, the two sides
    # of a join, or a pattern's steps), over the row before any handler; None for a side that is only searched.
    # In a keyed stage, tables that are not replicated, named windows and aggregations are kept apart by the key of
    # the query or partition that touches them. So every such query outside a partition is listed here.
    keys: Mapping[str, tuple[Expr | None, ...]] = field(default_factory=dict)
    # The field that each of those tables and named windows is kept apart by.
    shared_keys: Mapping[str, Expr] = field(default_factory=dict)
    views: tuple[str, ...] = ()
    # Where views have a shuffle inside them: the parts that its sender runs, and in a receiver what is left of each
    # view. `keys` lists a part by its own name, and the inputs of a rest.
    parts: tuple[Part, ...] = ()
    rests: Mapping[str, View] = field(default_factory=dict)

    def view(self, topology: Topology, name: str) -> View:
        """As this stage runs it."""
        return self.rests.get(name) or topology.views[name]


@dataclass(frozen=True)
class Plan:
    topology: Topology
    # Senders before their receivers.
    stages: tuple[Stage, ...]
    # What the state of each query, partition, table, window, trigger and aggregation is stored under: its name and a
    # fingerprint of its layout. One that is not listed is stored under its name.
    state_names: Mapping[str, str] = field(default_factory=dict)
    # What release 0.1.0 stored them under.
    former_state_names: Mapping[str, str] = field(default_factory=dict)
    # In a deployed app: the earlier names that are in `state_names`, by the name that a new app would use.
    adopted: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def physical_stages(self) -> dict[str, tuple[Stage, Any]]:
        """Where `physical_stage` keeps its results, since every slot asks for the same. `replace` does not copy it."""
        return {}


def whole(topology: Topology, outlets: tuple[str, ...] | None = None) -> Plan:
    """Everything in one task, which is always correct. Every stream is an inlet; the outlets default to the sinks."""
    nodes = tuple(node.name for node in topology.nodes)
    if outlets is None:
        outlets = tuple(name for name, stream in topology.streams.items() if stream.sinks)
    stage = Stage(
        name="all",
        mode="single",
        nodes=nodes,
        shared=(*topology.tables, *topology.windows, *topology.triggers),
        inlets=tuple(Inlet(name, (*nodes, *topology.views), from_source=True) for name in topology.streams),
        outlets=outlets,
        reason="one process",
        views=tuple(topology.views),
    )
    return Plan(topology, (stage,))
