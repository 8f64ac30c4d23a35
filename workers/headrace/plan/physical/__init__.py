"""The physical plan: the operators that run each query of a stage, after named rules have rewritten them."""

from headrace.plan.physical.pipelines import PhysicalStage, Pipeline
from headrace.plan.physical.rules import RULES, physical_stage
from headrace.plan.physical.shuffles import shared_shuffles
from headrace.plan.physical.source_filters import source_filter
from headrace.plan.physical.source_tops import source_top
from headrace.plan.physical.sources import Reading, reading
from headrace.plan.stages import Plan

__all__ = [
    "RULES",
    "PhysicalStage",
    "Pipeline",
    "Reading",
    "physical_stage",
    "reading",
    "shared_shuffles",
    "source_filter",
    "source_top",
    "uses_time",
]


def uses_time(plan: Plan) -> bool:
    """Whether any result depends on when rows come, so that they must wait to be put in order of time."""
    return any(physical_stage(plan, stage).uses_time for stage in plan.stages)
