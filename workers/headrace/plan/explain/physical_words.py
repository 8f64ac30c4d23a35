"""The physical plan in words. They name no expression, where a `${VARIABLE}` may have put a secret."""

import re

from headrace.plan.physical import operators as op
from headrace.plan.physical import reading, shared_shuffles, source_filter, source_top
from headrace.plan.physical.pipelines import Pipeline
from headrace.plan.physical.rules import (
    FILTER_AT_SOURCE,
    FOLD_JSON_PATHS,
    READ_USED_FIELDS,
    SHARE_SHUFFLE,
    TOP_AT_SOURCE,
)
from headrace.plan.stages import Inlet, Plan, Stage


def operators(pipeline: Pipeline) -> list[str]:
    """Several inputs stand in one bracket."""
    inputs = [list(map(_operator, input)) for input in pipeline.inputs]
    first = inputs[0] if len(inputs) == 1 else [f"({', '.join(' > '.join(input) for input in inputs)})"]
    return [*first, *map(_operator, pipeline.operators)]


def _operator(operator: op.Operator) -> str:
    kind = re.sub(r"(?<=.)(?=[A-Z])", "-", type(operator).__name__).lower()
    match operator:
        case op.Scan(stream=name) | op.Lookup(name=name):
            return f"{kind} {name}"
        case op.Window(call=call) | op.Expand(call=call):
            return f"{kind} {call.name}"
    return kind


def inlet_rules(plan: Plan, stage: Stage, inlet: Inlet) -> list[str]:
    if not inlet.from_source:
        return []
    stream = plan.topology.streams[inlet.stream]
    read, shared = reading(plan, stream), shared_shuffles(plan)
    applied = {
        READ_USED_FIELDS: bool(read.unused),
        FOLD_JSON_PATHS: bool(read.documents or read.members),
        FILTER_AT_SOURCE: source_filter(plan, stream) is not None,
        TOP_AT_SOURCE: source_top(plan, stream) is not None,
        SHARE_SHUFFLE: stage.name in (*shared, *shared.values()),
    }
    return [rule for rule, holds in applied.items() if holds]
