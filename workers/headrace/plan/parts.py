"""Walks all that a topology's queries and views are made of."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from headrace.plan.model import Topology


def parts_of(topology: Topology) -> Iterator[Any]:
    """Each node, handler, expression and bound function, once."""
    parts: list[Any] = [*topology.nodes, *topology.views.values()]
    seen = set()
    while parts:
        if id(part := parts.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple):
            parts += part
        elif is_dataclass(part):
            parts += [getattr(part, one.name) for one in fields(part)]
            yield part
