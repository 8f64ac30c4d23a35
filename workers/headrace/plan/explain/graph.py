"""A plan as plain data. `dataclasses.asdict` of it is what `headrace explain --json` prints."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from headrace.plan.distribute import traits
from headrace.plan.explain import physical_words, views, words
from headrace.plan.expressions import Column, Expr, walk
from headrace.plan.model import Aggregation, Located, Node, Partition, Query, Stream, Topology
from headrace.plan.physical.rules import FUSE_QUERIES, ONE_ROW_TABLE, physical_stage
from headrace.plan.stages import Inlet, Plan, Stage
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import joined_table

Kind = Literal["source", "sink", "stream", "trigger", "table", "view", "window", "aggregation", "query"]


@dataclass(frozen=True)
class Vertex:
    """`id` is safe in any markup. `name` is the user's text."""

    id: str
    name: str
    kind: Kind
    # None for a stream that lies before or between stages.
    stage: str | None
    partition: str | None = None


@dataclass(frozen=True)
class Edge:
    """Rows that are sent, or state that is searched. `shuffle` says how rows that go through Kafka are routed."""

    start: str
    end: str
    kind: Literal["rows", "search"] = "rows"
    shuffle: str | None = None


@dataclass(frozen=True)
class Intake:
    stream: str
    topics: list[str]
    senders: list[str]
    routing: str
    key: str | None
    shuffle_topics: list[str]
    # The rewrite rules that changed how it is read.
    rules: list[str]


@dataclass(frozen=True)
class Output:
    stream: str
    topics: list[str]
    receivers: list[str]


@dataclass(frozen=True)
class Emitter:
    name: str
    line: int | None
    partition: str | None
    target: str | None
    emits: str
    # Its physical operators in the order that rows pass them, and the rewrite rules that made them so.
    operators: list[str]
    rules: list[str]


@dataclass(frozen=True)
class Growth:
    name: str
    cause: str


@dataclass(frozen=True)
class StageFacts:
    name: str
    mode: str
    key: str | None
    reason: str
    inputs: list[Intake]
    queries: list[Emitter]
    outputs: list[Output]
    # What each piece of its state is stored under.
    state: dict[str, str]
    unbounded: list[Growth]
    uses_time: bool
    # The rewrite rules that concern it as a whole.
    rules: list[str]


@dataclass(frozen=True)
class Explanation:
    name: str
    stages: list[StageFacts]
    vertices: list[Vertex]
    edges: list[Edge]


def explain(
    plan: Plan, topic_prefix: str = "", shuffle_topics: Callable[[Stage, Inlet], list[str]] = lambda stage, inlet: []
) -> Explanation:
    """The cluster names the shuffles' topics, so the caller passes them in."""
    stages = [_facts(plan, stage, topic_prefix, shuffle_topics) for stage in plan.stages]
    drawing = _Drawing(plan)
    return Explanation(plan.topology.name, stages, list(drawing.vertices.values()), list(drawing.edges))


def _facts(plan: Plan, stage: Stage, prefix: str, shuffle_topics: Callable[[Stage, Inlet], list[str]]) -> StageFacts:
    topology, physical = plan.topology, physical_stage(plan, stage)
    inputs = [
        Intake(
            inlet.stream,
            [prefix + topic for source in topology.streams[inlet.stream].sources for topic in source.topics],
            list(inlet.senders),
            inlet.routing,
            _key_text(plan, inlet),
            shuffle_topics(stage, inlet),
            physical_words.inlet_rules(plan, stage, inlet),
        )
        for inlet in stage.inlets
    ]
    outputs = [
        Output(
            name,
            [prefix + sink.topic for sink in topology.streams[name].sinks if sink.type == "kafka"],
            [later.name for later in plan.stages for i in later.inlets if i.stream == name and stage.name in i.senders],
        )
        for name in stage.outlets
    ]
    queries = [
        Emitter(
            part.name,
            _line(part),
            block,
            _target(part),
            words.emits(topology, part),
            physical_words.operators(physical.pipelines[part.name]),
            list(physical.pipelines[part.name].rules),
        )
        for part, block in _parts(topology, stage)
    ]
    own_views = [stage.view(topology, name) for name in stage.views]
    queries += [
        Emitter(part.name, _line(part.circuit), None, part.stream, views.sends(part), views.operators(part.circuit), [])
        for part in stage.parts
    ]
    queries += [Emitter(v.name, _line(v), None, None, views.emits(v), views.operators(v), []) for v in own_views]
    growths = [*words.unbounded(topology, stage.nodes, stage.shared)]
    growths += [(view.name, cause) for view in own_views for cause in views.growth(view, views.endless(plan))]
    growths += [(part.name, cause) for part in stage.parts for cause in views.growth(part.circuit)]
    searched = (view for view in own_views if view.adds_only and joined_table(view.name) in topology.tables)
    growths += [(view.name, "a join searches all its rows; give the view a window there") for view in searched]
    owners = dict.fromkeys([*stage.shared, *stage.nodes, *(query.name for query in queries)])
    return StageFacts(
        stage.name,
        stage.mode,
        " = ".join(dict.fromkeys(intake.key for intake in inputs if intake.key)) if stage.mode == "keyed" else None,
        stage.reason,
        inputs,
        queries,
        outputs,
        {name: plan.state_names[name] for name in owners if name in plan.state_names},
        [Growth(*growth) for growth in growths],
        physical.uses_time,
        [FUSE_QUERIES] * physical.fuses_queries + [ONE_ROW_TABLE] * bool(physical.one_row_tables),
    )


def _parts(topology: Topology, stage: Stage) -> Iterator[tuple[Query | Aggregation, str | None]]:
    """Its queries and aggregations, each with the name of the partition that holds it."""
    nodes: Iterator[Node] = (node for node in topology.nodes if node.name in stage.nodes)
    for node in nodes:
        if isinstance(node, Partition):
            yield from ((query, node.name) for query in node.queries)
        else:
            yield node, None


def _line(part: Located | View) -> int | None:
    return part.span.line if part.span else None


def _target(part: Query | Aggregation) -> str | None:
    return part.action.target if isinstance(part, Query) else None


def _key_text(plan: Plan, inlet: Inlet) -> str | None:
    if inlet.key is None:
        return None
    routed = (name for stage in plan.stages if inlet in stage.inlets for name in views.routed_fields(stage))
    return " = ".join(dict.fromkeys(routed)) or _expression_text(plan.topology.streams[inlet.stream], inlet.key)


def _expression_text(stream: Stream, key: Expr) -> str:
    if isinstance(key, Column):
        return stream.fields[key.index].name
    # Not its text, where a `${VARIABLE}` may have put a secret.
    if key.span:
        return f"the expression on line {key.span.line}"
    read = sorted({part.index for part in walk(key) if isinstance(part, Column)})
    return f"an expression of {', '.join(stream.fields[at].name for at in read)}" if read else "a constant"


def _passed_within(topology: Topology, stage: Stage) -> set[str]:
    """The streams that the stage both writes and reads. Drawn outside it, they would lead back into it."""
    parts = [part for part, _ in _parts(topology, stage)]
    read = {source.name for part in parts for source in traits.inputs(part)}
    read.update(name for view in stage.views for name in topology.views[view].inputs)
    read.update(name for part in stage.parts for name in part.circuit.inputs)
    return read & {*map(_target, parts), *stage.views, *(f"!{name}" for name in read)}


class _Drawing:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._topology = plan, plan.topology
        self._between = {inlet.stream for stage in plan.stages for inlet in stage.inlets}
        self._inside = {name: stage.name for stage in plan.stages for name in _passed_within(plan.topology, stage)}
        # The stage that reads an input of a view, where that is not the view's own.
        self._senders = {
            (one.view, name): stage for stage in plan.stages for one in stage.parts for name in one.circuit.inputs
        }
        self._joined_views = {joined_table(name): name for name in plan.topology.views}
        self.vertices: dict[tuple[str, str | None], Vertex] = {}
        # As an ordered set.
        self.edges: dict[Edge, None] = {}
        for stage in plan.stages:
            for part, block in _parts(plan.topology, stage):
                self._draw(stage, part, block)
            for name in stage.views:
                self._draw_view(stage, plan.topology.views[name])
            for name in (name for name in stage.outlets if all(name != part.stream for part in stage.parts)):
                self._definition(name, stage, None)

    def _draw(self, stage: Stage, part: Query | Aggregation, block: str | None) -> None:
        topology = self._topology
        sent = [source.name for source in traits.inputs(part) if not traits.is_passive(topology, source.name)]
        starts = [self._definition(name, stage, block) for name in sent]
        own = self._vertex(part.name, "query" if isinstance(part, Query) else "aggregation", stage.name, block)
        for name, start in zip(sent, starts, strict=True):
            inlet = next((inlet for inlet in stage.inlets if inlet.stream == name), None)
            self.edges[Edge(start, own, shuffle=self._shuffle(inlet) if inlet else None)] = None
            if name in topology.streams and topology.streams[name].has_fault_stream:
                self.edges[Edge(own, self._definition(f"!{name}", stage, None))] = None
        for name in sorted(traits.searched(topology, part).difference(sent)):
            self.edges[Edge(self._definition(name, stage, block), own, "search")] = None
        if target := _target(part):
            self.edges[Edge(own, self._definition(target, stage, block))] = None

    def _draw_view(self, stage: Stage, view: View) -> None:
        """A view is one vertex: the stream of its changes."""
        for name in view.inputs:
            sender = self._senders.get((view.name, name))
            inlet = stage.inlets[0] if sender else next((inlet for inlet in stage.inlets if inlet.stream == name), None)
            ends = self._definition(name, sender or stage, None), self._definition(view.name, stage, None)
            self.edges[Edge(*ends, shuffle=self._shuffle(inlet) if inlet else None)] = None

    def _shuffle(self, inlet: Inlet) -> str | None:
        routes = {"keyed": f"by {_key_text(self._plan, inlet)}", "single": "to one task", "broadcast": "to all"}
        return routes.get(inlet.routing)

    def _definition(self, name: str, stage: Stage, block: str | None) -> str:
        topology, name = self._topology, self._joined_views.get(name, name)
        shared: dict[Kind, bool] = {
            "trigger": name in topology.triggers,
            "table": name in topology.tables,
            "view": name in topology.views and not topology.views[name].adds_only,
            "window": name in topology.windows,
            "aggregation": name in topology.aggregations,
        }
        if kind := next((kind for kind, holds in shared.items() if holds), None):
            return self._vertex(name, kind, stage.name, None)
        if (stream := topology.streams.get(name)) is None:
            return self._vertex(name, "stream", stage.name, block)
        kind = "source" if stream.sources else "sink" if stream.sinks else "stream"
        leaves = name in self._between or stream.sinks
        return self._vertex(name, kind, self._inside.get(name) if leaves else stage.name, None)

    def _vertex(self, name: str, kind: Kind, stage: str | None, block: str | None) -> str:
        return self.vertices.setdefault((name, block), Vertex(f"n{len(self.vertices)}", name, kind, stage, block)).id
