"""`python -m bench`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bench.errors import BenchError
from bench.results import RESULTS, Results
from bench.rig import open_rig
from bench.sections import SECTIONS
from bench.session import Session


def main(
    sections: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(SECTIONS)}. By default all.")] = None,
    workload: Annotated[list[str] | None, typer.Option("--workload", "-w", help="Only this. May be repeated.")] = None,
    processor: Annotated[list[str] | None, typer.Option("--processor", "-p", help="Likewise.")] = None,
    events: Annotated[int | None, typer.Option(min=1000, help="In place of each workload's own number.")] = None,
    scale: Annotated[float, typer.Option(min=0.001, help="Multiplies the default sizes and durations.")] = 1,
    runs: Annotated[int, typer.Option(min=1, help="The median is reported.")] = 3,
    brokers: Annotated[str | None, typer.Option(help="Use this Kafka. Filled topics stay for the next time.")] = None,
    redis: Annotated[str | None, typer.Option(help="Use the Redis at this URL.")] = None,
    results: Annotated[Path, typer.Option(help="New figures are merged into this file.")] = RESULTS,
    python_flags: Annotated[str, typer.Option(help="For Headrace's interpreter, as in '-m cProfile -o out'.")] = "",
) -> None:
    """Time Headrace and its peers, and check that their outputs agree."""
    try:
        with open_rig(brokers, redis) as rig:
            chosen = runs, workload or (), processor or (), events, scale, shlex.split(python_flags)
            session = Session(rig, Results.load(results), results, *chosen)
            for name in sections or SECTIONS:
                SECTIONS[name](session)
    except BenchError as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    typer.run(main)
