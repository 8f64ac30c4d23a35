"""The rewrite rules, in the order in which they run. Each changes cost and never rows."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Final

from headrace.plan import model
from headrace.plan.distribute.traits import inputs, queries
from headrace.plan.physical import operators as op
from headrace.plan.physical import rewrites, searches
from headrace.plan.physical.access import HashIndex, PrimaryKey, RangeIndex
from headrace.plan.physical.fusion import chain_from, fuse
from headrace.plan.physical.json_paths import fold_paths
from headrace.plan.physical.lower import lower_stage
from headrace.plan.physical.pipelines import PhysicalStage, Pipeline
from headrace.plan.stages import Plan, Stage

FUSE_SCATTER_GATHER: Final = "fuse-scatter-gather"
FOLD_JSON_PATHS: Final = "fold-json-paths"
FUSE_QUERIES: Final = "fuse-queries"
READ_USED_FIELDS: Final = "read-used-fields"
FILTER_AT_SOURCE: Final = "filter-at-source"
TOP_AT_SOURCE: Final = "top-at-source"
SHARE_SHUFFLE: Final = "share-shuffle"
ONE_ROW_WINDOW: Final = "one-row-window"
ONE_ROW_TABLE: Final = "one-row-table"
SKIP_KEY_EQUALITY: Final = "skip-key-equality"
SINGLE_RESULT: Final = "single-result"
REMEMBER_TOTALS: Final = "remember-totals"

_REWRITES: Final[Mapping[str, Callable[[Pipeline], Pipeline | None]]] = {
    "inline-aggregates": rewrites.inline_aggregates,
    "one-group": rewrites.one_group,
    "local-aggregates": rewrites.local_aggregates,
    "aggregate-by-column": rewrites.aggregate_by_column,
    "short-window": rewrites.short_window,
    "total-on-arrival": rewrites.total_on_arrival,
    ONE_ROW_WINDOW: rewrites.one_row_window,
    "lazy-expiry": rewrites.lazy_expiry,
    "row-by-row": rewrites.row_by_row,
}

RULES: Final = (
    *_REWRITES,
    *(access.rule for access in (PrimaryKey, HashIndex, RangeIndex)),
    SKIP_KEY_EQUALITY,
    SINGLE_RESULT,
    REMEMBER_TOTALS,
    ONE_ROW_TABLE,
    FUSE_SCATTER_GATHER,
    FOLD_JSON_PATHS,
    FUSE_QUERIES,
    READ_USED_FIELDS,
    FILTER_AT_SOURCE,
    TOP_AT_SOURCE,
    SHARE_SHUFFLE,
)


def physical_stage(plan: Plan, stage: Stage) -> PhysicalStage:
    known: dict[str, tuple[Stage, PhysicalStage]] = plan.physical_stages
    if stage.name not in known or known[stage.name][0] is not stage:
        known[stage.name] = stage, _planned(plan, stage)
    return known[stage.name][1]


def _planned(plan: Plan, stage: Stage) -> PhysicalStage:
    topology, off, lowered = plan.topology, plan.topology.rules_off, lower_stage(plan, stage)
    after_indexes: dict[str, Callable[[Pipeline], Pipeline | None]] = {
        SKIP_KEY_EQUALITY: partial(searches.skip_key_equality, topology, stage),
        SINGLE_RESULT: searches.single_result,
        REMEMBER_TOTALS: partial(searches.remember_totals, topology),
    }
    pipelines = {}
    for name, pipeline in lowered.pipelines.items():
        indexed = searches.use_indexes(topology, stage, _rewritten(pipeline, _REWRITES, off))
        pipelines[name] = _rewritten(indexed, after_indexes, off)
    _fuse(pipelines, _only_readers(topology, stage, pipelines), lowered.cyclic, off)
    shared = dict(lowered.shared)
    for name, operator in shared.items():
        if isinstance(operator, op.Window) and ONE_ROW_WINDOW not in off:
            shared[name] = replace(operator, only_row_of=rewrites.only_row_of(operator, stage.shared_keys.get(name)))
    tables = frozenset(() if ONE_ROW_TABLE in off else searches.one_row_tables(topology, stage))
    fuses = FUSE_QUERIES not in off
    return replace(lowered, pipelines=pipelines, shared=shared, fuses_queries=fuses, one_row_tables=tables)


def on_demand_pipeline(name: str, request: model.OnDemand) -> Pipeline:
    """What a statement does with the rows that it has found."""
    selector, scan = request.selector, op.Scan(request.source or "", None)
    query = model.Query(name, model.Input(scan.stream, (), ()), selector, model.Action("return", None))
    aggregates = [op.ResultSetAggregate(selector.aggregates, selector.group_by)] * bool(selector.aggregates)
    return _rewritten(Pipeline(query, ((scan,),), (*aggregates, op.Project(selector))), _REWRITES, frozenset())


def _rewritten(
    pipeline: Pipeline, rules: Mapping[str, Callable[[Pipeline], Pipeline | None]], off: frozenset[str]
) -> Pipeline:
    for rule, rewrite in rules.items():
        if rule not in off and (rewritten := rewrite(pipeline)):
            pipeline = rewritten.after(rule)
    return pipeline


def _fuse(
    pipelines: dict[str, Pipeline], only_readers: Mapping[str, Pipeline], cyclic: frozenset[str], off: frozenset[str]
) -> None:
    for name, head in list(pipelines.items()):
        chain = [] if name in cyclic else list(chain_from(head, only_readers))
        if not chain:
            continue
        rules = []
        if FUSE_SCATTER_GATHER not in off and head.find(op.Expand) and (len(chain) > 1 or head.find(op.Aggregate)):
            rules.append(FUSE_SCATTER_GATHER)
        else:
            del chain[1:]
        fused = fuse(chain)
        if FOLD_JSON_PATHS not in off and (folded := fold_paths(fused)) != fused:
            fused = folded
            rules.append(FOLD_JSON_PATHS)
        if rules:
            pipelines.update({member.name: pipelines[member.name].after(*rules) for member in chain})
            pipelines[name] = replace(pipelines[name], fused=fused)


def _only_readers(topology: model.Topology, stage: Stage, pipelines: Mapping[str, Pipeline]) -> dict[str, Pipeline]:
    """The streams whose rows go to one query, which stands outside any partition, and nowhere else."""
    readers: list[model.Query | model.Aggregation] = [query for node in topology.nodes for query in queries(node)]
    read = Counter(input.name for reader in (*readers, *topology.aggregations.values()) for input in inputs(reader))
    read.update(name for view in topology.views.values() for name in view.inputs)
    return {
        scan.stream: pipeline
        for name, pipeline in pipelines.items()
        for scan in pipeline.all(op.Scan)
        if name in stage.nodes and read[scan.stream] == 1 and scan.stream not in stage.outlets
    }
