"""A crash at each step of the commit, and proof that the simulation turns red without each safeguard."""

import pytest

from headrace.plan.distribute import fidelity, rules
from headrace.runtime import session
from headrace.runtime.checkpoint.commit import commit_to_log
from headrace.runtime.dataflow.sources import SourceInput
from headrace.state.memory_hashes import MemoryHashes
from headrace.state.records import CHECKPOINT
from headrace.state.slot import LiveView
from tests.simulation.accidents import COMMIT_STEPS
from tests.simulation.programs import FIELDS
from tests.simulation.scenario import Scenario

SOURCE = f"define stream A {FIELDS};"
TWO_STAGES = f"""{SOURCE}
partition with (k of A) begin from A#window.length(3) select k, g, sum(v) as v insert into Sums; end;
from Sums#window.time(1 sec) select g, sum(v) as v group by g insert all events into Out;
"""
# A slot that runs only this trigger has no input, and so no offset but its marker. It takes more slots than partitions.
TICKS = f"""{SOURCE} from A insert into Copies;
define trigger Tick at every 200 millisec; from Tick select count() as n insert into Out;
"""
CALM = {"harms": (), "upsets": ()}


@pytest.mark.parametrize("harm", ["kill", "fail", "freeze"])
@pytest.mark.parametrize("step", COMMIT_STEPS)
def test_no_accident_at_a_step_of_the_commit_changes_the_answer(step, harm):
    runs = (Scenario(seed, TWO_STAGES, harms=[harm], steps=[step], upsets=()).run() for seed in range(1, 20))

    assert any(run.accidents.happened[f"{harm}: {step}"] for run in runs)


def assert_needed(monkeypatch, remove, text, **accidents):
    """Some seed must fail without the safeguard, and that seed must pass with it."""
    for seed in range(600):
        with monkeypatch.context() as patch:
            remove(patch)
            try:
                Scenario(seed, text, **accidents).run()
            except Exception as failure:
                assert f"seed {seed}," in failure.__notes__[0]
                break
    else:
        pytest.fail("the simulation did not notice")
    Scenario(seed, text, **accidents).run()


def test_without_the_marker_offset_an_ex_owner_repeats_rows(monkeypatch):
    class Unmarked:
        def __init__(self, log, changelog):
            self.send = log.send
            self.commit = lambda offsets, *_: log.commit({p: o for p, o in offsets.items() if p[0] != changelog}, {})

    def commit_unmarked(log, changelog, *rest):
        commit_to_log(Unmarked(log, changelog), changelog, *rest)

    def remove(patch):
        patch.setattr(session, "commit_to_log", commit_unmarked)

    assert_needed(monkeypatch, remove, TICKS, slots=7, harms=["freeze"], steps=["before send"], upsets=())


def test_without_the_checkpoint_comparison_a_wiped_redis_reads_as_no_state(monkeypatch):
    apply = MemoryHashes.apply

    def apply_on_anything(hashes, name, previous, checkpoint, changes):
        return apply(hashes, name, hashes.get(name, [CHECKPOINT])[0], checkpoint, changes)

    def remove(patch):
        patch.setattr(MemoryHashes, "apply", apply_on_anything)
        patch.setattr(LiveView, "get", lambda view, keys: view._slot.hashes.get(view._slot.name, keys))

    assert_needed(monkeypatch, remove, TWO_STAGES, harms=(), upsets=["flush", "roll back"])


def test_without_the_brokers_word_on_idleness_a_slow_input_makes_events_late(monkeypatch):
    note_end = SourceInput.note_end

    def remove(patch):
        patch.setattr(SourceInput, "note_end", lambda one, end, *rest: note_end(one, one.position, *rest))

    assert_needed(monkeypatch, remove, TWO_STAGES, **CALM)


@pytest.mark.parametrize(
    ("module", "rule", "without", "sql"),
    [
        (
            rules,
            "split_window",
            lambda owner, window, keys: list(keys),
            "from A#window.length(3) select k, sum(v) as v group by k insert into Out;",
        ),
        (
            rules,
            "check_arrivals",
            lambda *_, **__: None,
            """from A#window.timeBatch(1 sec) select k, sum(v) as v group by k insert into Sums;
            from Sums#window.time(1 sec) select k, count() as n group by k insert all events into Out;""",
        ),
        (
            fidelity,
            "check_exits",
            lambda *_: None,
            """partition with (k of A) begin from A#window.timeBatch(1 sec) select k, g, v insert into Batched; end;
            partition with (g of Batched) begin from Batched select k, g, sum(v) as v insert into Out; end;""",
        ),
    ],
    ids=["a length window spans keys", "a time window is one queue", "timers order the rows of different keys"],
)
def test_without_a_planner_rule_the_answer_changes(monkeypatch, module, rule, without, sql):
    assert_needed(monkeypatch, lambda patch: patch.setattr(module, rule, without), SOURCE + sql, **CALM)
