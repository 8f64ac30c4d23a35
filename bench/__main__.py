"""`python -m bench`."""

import shlex
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Annotated, Final

import typer

from bench.errors import BenchError
from bench.machine import describe
from bench.nexmark import QUERIES
from bench.nexmark.views import COMPARED_VIEWS
from bench.peers.flink_sql import Flink
from bench.report import write_report
from bench.report.targets import PROCESSORS
from bench.results import RESULTS, Results
from bench.rig import open_rig
from bench.sections import SECTIONS
from bench.sections.growth import GROWTHS
from bench.session import Session
from bench.workloads import COMPARED
from stack.programs import MissingProgram

_STEPS: Final = [*SECTIONS, "report"]
_PROCESSORS: Final = [*PROCESSORS, Flink.name]
_WORKLOADS: Final = {
    "throughput": [*COMPARED],
    "growth": [growth.name for growth in GROWTHS],
    "nexmark": [query.name for query in QUERIES],
    "views": [view.name for view in COMPARED_VIEWS],
}
_WORKLOAD_NAMES: Final = [name for names in _WORKLOADS.values() for name in names]


def _known(names: list[str] | None, choices: Collection[str]) -> list[str]:
    for name in names or ():
        if name not in choices:
            raise typer.BadParameter(f"`{name}` is not one of {', '.join(choices)}")
    return names or []


def main(
    sections: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(_STEPS)}. By default all.")] = None,
    workload: Annotated[
        list[str] | None, typer.Option("--workload", "-w", help=f"Of {', '.join(_WORKLOAD_NAMES)}. May be repeated.")
    ] = None,
    processor: Annotated[
        list[str] | None, typer.Option("--processor", "-p", help=f"Of {', '.join(_PROCESSORS)}. May be repeated.")
    ] = None,
    events: Annotated[int | None, typer.Option(min=1000, help="In place of each workload's own number.")] = None,
    scale: Annotated[float, typer.Option(min=0.01, help="Multiplies the default sizes and durations.")] = 1,
    runs: Annotated[int, typer.Option(min=1, help="The median is reported.")] = 3,
    brokers: Annotated[str | None, typer.Option(help="Use this Kafka. Filled topics stay for the next time.")] = None,
    redis: Annotated[str | None, typer.Option(help="Use the Redis at this URL.")] = None,
    results: Annotated[Path, typer.Option(help="New figures are merged into this file.")] = RESULTS,
    python_flags: Annotated[str, typer.Option(help="For the worker's interpreter, as in '-m cProfile -o out'.")] = "",
) -> None:
    """Time Headrace and its peers, and check that their outputs agree. `report` writes docs/performance.md."""
    workloads, processors = _known(workload, _WORKLOAD_NAMES), _known(processor, _PROCESSORS)
    steps = _known(sections, _STEPS) or [name for name, own in _WORKLOADS.items() if set(own) & set(workloads)]
    steps = steps or [*(_STEPS if results == RESULTS else SECTIONS)]
    faults: list[str] = []
    try:
        figures = Results.load(results)
        if measured := [step for step in steps if step in SECTIONS]:
            with open_rig(brokers, redis) as rig:
                figures.setting = describe(rig)
                flags = shlex.split(python_flags)
                session = Session(rig, figures, results, runs, workloads, processors, events, scale, flags)
                faults = session.faults
                with closing(session.kafka_streams):
                    for name in measured:
                        start_s = time.monotonic()
                        with session.attempt():
                            SECTIONS[name](session)
                        print(f"{name} took {time.monotonic() - start_s:.0f} s", flush=True)
        if "report" in steps:
            write_report(figures)
    except (BenchError, MissingProgram) as error:
        faults.append(str(error))
    if faults:
        raise SystemExit("\n".join(f"error: {fault.splitlines()[0]}" for fault in faults))


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    app()
