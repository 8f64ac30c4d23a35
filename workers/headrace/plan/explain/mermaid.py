"""The graph as a Mermaid flowchart."""

import re

from headrace.plan.explain.graph import Edge, Explanation, Vertex

_STATE = ("[(", ")]")
_SHAPES = {
    "source": ("[/", "/]"),
    "sink": ("[\\", "\\]"),
    "stream": ("([", "])"),
    "trigger": ("{{", "}}"),
    "query": ("[", "]"),
    "table": _STATE,
    "view": _STATE,
    "window": _STATE,
    "aggregation": _STATE,
}


def as_mermaid(explanation: Explanation) -> str:
    lines = ["flowchart LR"]
    lines += [f"  {_vertex(vertex)}" for vertex in explanation.vertices if vertex.stage is None]
    for number, stage in enumerate(explanation.stages):
        modes = {"free": "no key", "keyed": f"by {stage.key}", "single": "one task"}
        lines.append(f"  subgraph s{number}[{_label(f'{stage.name} ({modes[stage.mode]})')}]")
        lines += [f"    {_vertex(vertex)}" for vertex in explanation.vertices if vertex.stage == stage.name]
        lines.append("  end")
    return "\n".join([*lines, *(f"  {edge.start} {_arrow(edge)} {edge.end}" for edge in explanation.edges)])


def _vertex(vertex: Vertex) -> str:
    opening, closing = _SHAPES[vertex.kind]
    return f"{vertex.id}{opening}{_label(vertex.name)}{closing}"


def _arrow(edge: Edge) -> str:
    if edge.shuffle:
        return f"==>|{_label(f'shuffle {edge.shuffle}')}|"
    return "-.->" if edge.kind == "search" else "-->"


def _label(text: str) -> str:
    """Mermaid reads HTML, Markdown and directives even between quotes, so all but plain text becomes an entity."""
    return '"' + re.sub(r"[^\w ().,=-]|(?<![^\W_])_", lambda found: f"#{ord(found[0])};", text) + '"'
