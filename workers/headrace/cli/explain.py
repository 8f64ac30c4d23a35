"""`headrace explain`: how a topology is cut into stages, and what runs in each."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from headrace.cli.cluster_options import AppName, TopicPrefix
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.codegen import build_task
from headrace.codegen.host import Host
from headrace.connectors.sql import SqlTables
from headrace.plan.distribute import split
from headrace.plan.explain import Explanation, as_mermaid, as_text, explain
from headrace.plan.secrets import concealed, concealing
from headrace.plan.stages import Inlet, Plan, Stage
from headrace.runtime.layout import Layout
from headrace.runtime.names import Names
from headrace.runtime.settings import DEFAULT_SLOTS
from headrace.state.memory import MemoryStore


def command(
    file: TopologyFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the plan and its graph as JSON.")] = False,
    code: Annotated[bool, typer.Option("--code", help="Print the Python that each stage runs.")] = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the graph as a Mermaid flowchart.")] = False,
    name: AppName = None,
    topic_prefix: TopicPrefix = "",
    partitions: Annotated[
        int, typer.Option(min=1, envvar="HEADRACE_PARTITIONS", help="The slot count, which shuffle topics depend on.")
    ] = DEFAULT_SLOTS,
    imports: Imports = None,
) -> None:
    """Show the stages, their keys and topics, when each query emits, and state that grows. Needs no service."""
    if as_json + code + mermaid > 1:
        raise typer.BadParameter("choose one of --json, --code and --mermaid")
    topology = load(file, imports)
    with concealing(topology.variables):
        plan = split(topology)
        if code:
            print(concealed(_code(plan), topology.variables))
            return
        explanation = _explain(Layout(plan, Names(name or topology.name, topic_prefix), partitions))
    if as_json:
        print(json.dumps(asdict(explanation), indent=2, ensure_ascii=False))
    else:
        print(as_mermaid(explanation) if mermaid else as_text(explanation))


def _explain(layout: Layout) -> Explanation:
    def shuffle_topics(stage: Stage, inlet: Inlet) -> list[str]:
        position = stage.inlets.index(inlet)
        return [
            shuffle.topic for shuffle in layout.shuffles if shuffle.receiver is stage and position in shuffle.inlets
        ]

    return explain(layout.plan, layout.names.prefix, shuffle_topics)


def _code(plan: Plan) -> str:
    tables = SqlTables(plan.topology)
    host = Host(MemoryStore(), lambda failure: None, lambda: 0, tables.open)
    return "\n\n".join(f"# stage {stage.name}\n{build_task(plan, stage, host, 0).source}" for stage in plan.stages)
