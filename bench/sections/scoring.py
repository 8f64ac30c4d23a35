"""The example's scikit-learn model, called for a batch against for each row. No service takes part."""

import time
from pathlib import Path
from random import Random
from typing import Final

from bench.errors import BenchError
from bench.session import Session
from headrace.codegen import build_task
from headrace.codegen.host import Failure, Host
from headrace.codegen.task import Batch, Chunk
from headrace.connectors.sql import SqlTables
from headrace.load import load_file
from headrace.plan.stages import whole
from headrace.state.memory import MemoryStore

_EXAMPLE: Final = Path(__file__).parents[2] / "topologies/scoring"
_FORMS: Final = {
    "batch": (_EXAMPLE / "model.py", 100_000),
    "rows": (Path(__file__).parents[1] / "topologies/model_by_row.py", 2_000),
}
_BATCH_EVENTS: Final = 2_000
_WARM_EVENTS: Final = 20


def measure(session: Session) -> None:
    session.discard("scoring.")
    runs = {
        form: [_run(module, max(2 * _WARM_EVENTS, session.scaled(events))) for _ in range(session.runs)]
        for form, (module, events) in _FORMS.items()
    }
    (_, by_batch), (_, by_row) = runs["batch"][0], runs["rows"][0]
    if by_batch[: len(by_row)] != by_row:
        raise BenchError("the two forms of the model give different rows")
    for form, own in runs.items():
        session.record(f"scoring.{form}", [rate for rate, _ in own])


def _run(module: Path, events: int) -> tuple[float, list[Chunk]]:
    """Events for each second of CPU, and the results."""

    def refuse(failure: Failure) -> None:
        raise BenchError(f"the model failed a row: {failure.cause}")

    plan, random = whole(load_file(_EXAMPLE / "scoring.sql", [str(module)])), Random(0)
    [stage] = plan.stages
    task = build_task(plan, stage, Host(MemoryStore(), refuse, lambda: 0, SqlTables(plan.topology).open), 0)
    rows = [(f"card-{random.randrange(500)}", random.lognormvariate(4, 1), 400 * at) for at in range(events)]
    batch = Batch([inlet.stream for inlet in stage.inlets].index("Payments"), rows, [row[-1] for row in rows])
    # The first call trains the model.
    task.run(batch, 0, _WARM_EVENTS)
    results, began_s = task.take_output().chunks, time.process_time()
    for start in range(_WARM_EVENTS, events, _BATCH_EVENTS):
        task.run(batch, start, min(events, start + _BATCH_EVENTS))
        results += task.take_output().chunks
    return (events - _WARM_EVENTS) / (time.process_time() - began_s), results
