"""Runs one topology as one task, with some rewrite rules off, and notes all that can be seen of it."""

from collections import Counter
from dataclasses import dataclass, replace

from headrace.codegen import build_task
from headrace.codegen.host import Host
from headrace.codegen.task import Batch
from headrace.plan.distribute import split
from headrace.plan.physical import RULES, physical_stage
from headrace.plan.stages import whole
from headrace.runtime.dataflow.batch import concatenate, source_batch
from headrace.runtime.dataflow.key_selector import KeySelector
from headrace.state.memory import MemoryStore

BATCH_CHUNKS = 7


@dataclass
class Seen:
    # Each chunk with its stream, as text, which tells 1 from 1.0 and from true.
    chunks: list
    # By query and stream.
    failures: Counter
    rows_in_and_out: dict


def plan_of(topology, off=(), keyed=False):
    """With `keyed`, as the planner would run it, if that is in one stage."""
    topology = replace(topology, rules_off=frozenset(off))
    return plan if keyed and len((plan := split(topology)).stages) == 1 else whole(topology)


def fired(plan):
    stages = [physical_stage(plan, stage) for stage in plan.stages]
    rules = {rule for stage in stages for pipeline in stage.pipelines.values() for rule in pipeline.rules}
    return rules | {"one-row-table" for stage in stages if stage.one_row_tables}


def run(plan, events, end_ms):
    """Events are (stream, chunk, time). The state is written out and read back after each batch."""
    [stage], store, chunks, failures, counts = plan.stages, MemoryStore(), [], Counter(), Counter()
    selectors = {inlet.stream: KeySelector(inlet, number) for number, inlet in enumerate(stage.inlets)}
    events = [event for event in events if event[0] in selectors]
    now_ms = events[0][2] if events else 0
    size = max(BATCH_CHUNKS, len(events) // 3)
    for start in range(0, len(events) + 1, size):
        host = Host(store, lambda failure: failures.update([(failure.query, failure.stream)]), lambda: 0, None)
        task = build_task(plan, stage, host, now_ms)
        task.start(now_ms)
        if part := events[start : start + size]:
            # As on a worker, a chunk whose rows differ in their key is cut.
            cut = concatenate(
                [selectors[stream].select(source_batch(0, [at_ms], [0], [chunk], 1)) for stream, chunk, at_ms in part]
            )
            assert task.run(Batch(cut.inlets, cut.chunks, cut.times_ms, cut.keys)) == len(cut)
        if start + size > len(events):
            task.advance(end_ms)
        output = task.take_output()
        chunks += map(repr, zip(output.streams, output.chunks, output.keys, strict=True))
        for name, own in task.counts().items():
            counts.update({(name, "in"): own.rows_in, (name, "out"): own.rows_out})
        now_ms, store = task.now_ms, store.reloaded()
    return Seen(chunks, failures, dict(counts)), store


def assert_rules_change_nothing(topology, events, end_ms, keyed=False, off=RULES):
    """Gives what was seen, and the store that the run with all rules left."""
    seen, store = run(plan_of(topology, (), keyed), events, end_ms)
    assert seen == run(plan_of(topology, off, keyed), events, end_ms)[0]
    return seen, store
