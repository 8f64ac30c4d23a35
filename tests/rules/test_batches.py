"""What a task promises the program that drives it."""

from headrace.codegen import build_task
from headrace.codegen.host import Host
from headrace.codegen.task import Batch
from headrace.load import load_text
from headrace.plan.stages import whole
from headrace.state.memory import MemoryStore


def task_of(program, failures=None):
    plan = whole(load_text("create stream In (k string, v int);" + program))
    task = build_task(plan, plan.stages[0], Host(MemoryStore(), lambda _: failures.append(task.origin), None, None), 0)
    task.start(0)
    return task


def batch_of(*rows):
    return Batch(0, rows, [row[-1] for row in rows])


def test_a_row_that_raises_is_rejected_and_the_batch_goes_on():
    task = task_of("insert into Out select v * v as square from In", failures := [])

    assert task.run(batch_of(("a", 2, 1), ("a", 2**20, 2), ("a", 3, 3))) == 3

    output = task.take_output()
    assert (output.chunks, output.origins, failures) == ([(4, 1), (9, 3)], [0, 2], [1])


def test_timers_fire_between_rows_and_are_the_origin_of_what_they_give():
    task = task_of(
        "insert into Sums select sum(v) as s from In#window.timeBatch(10); insert into Each select v from In"
    )

    task.run(batch_of(("a", 1, 3), ("a", 2, 9), ("a", 4, 10)))

    output = task.take_output()
    assert output.streams == ["Each", "Each", "Sums", "Each"]
    assert [getattr(origin, "due_ms", origin) for origin in output.origins] == [0, 1, 10, 2]


def test_a_batch_that_fans_out_stops_and_resumes():
    task = task_of("insert into Out select token from In#str:tokenize(k, ' ')")
    batch = batch_of(*[("a b c", 0, time_ms) for time_ms in range(5)])

    assert task.run(batch, most_rows=5) == 2
    assert task.take_output().row_count == 6
    assert task.run(batch, start=2) == 5
    assert task.take_output().origins == [2, 3, 4]


def test_a_long_run_of_timers_stops_the_batch_before_its_next_row():
    task = task_of("create trigger T at every 10 milliseconds; insert into Out select triggered_time from T")
    batch, stops = batch_of(("a", 0, 1), ("a", 0, 55)), []

    while not stops or stops[-1] < 2:
        stops.append(task.run(batch, start=stops[-1] if stops else 0, most_timers=2))

    assert stops == [1, 1, 2]
    assert [row[0] for row in task.take_output().chunks] == [10, 20, 30, 40, 50]


def test_an_output_that_was_taken_stays_as_it_was():
    task = task_of("insert into Out select v from In")
    task.run(batch_of(("a", 1, 1)))
    first = task.take_output()

    task.run(batch_of(("a", 2, 2)))

    assert (first.chunks, task.take_output().chunks) == ([(1, 1)], [(2, 2)])


def test_an_operand_that_is_never_null_may_still_be_a_zero_divisor():
    task = task_of(
        "insert into Out select v * ifThenElse(k is null, 2, 3) / ifThenElse(not (k is null) and v > 5, 0, 2) as r "
        "from In"
    )

    task.run(batch_of(("a", 5, 1), ("a", 6, 2), (None, 6, 3), ("a", None, 4)))

    assert task.take_output().chunks == [(7, 1), (None, 2), (6, 3), (None, 4)]
