"""`headrace run`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Annotated, Any

import typer

from headrace.cli import inputs
from headrace.cli.progress import with_progress
from headrace.cli.shared import Imports, TopologyFile, load, warn
from headrace.connectors.files.inputs import Inputs
from headrace.formats.events import line_writer
from headrace.plan.model import Stream
from headrace.plan.secrets import concealing
from headrace.rows import Row
from headrace.runtime.local import Runner, Timeline


def command(
    file: TopologyFile,
    specs: Annotated[list[str], typer.Option("--input", "-i", metavar="FILE", help=inputs.INPUT_HELP)],
    show: Annotated[
        list[str] | None, typer.Option(metavar="STREAM", help="Print this stream, not the sinks. May be repeated.")
    ] = None,
    sort: Annotated[bool, typer.Option("--sort", hidden=True, help="Has no effect: files are always sorted.")] = False,
    time_column: inputs.TimeColumn = None,
    time_unit: inputs.TimeUnit = None,
    date_order: inputs.DateOrder = None,
    zone: inputs.Zone = "UTC",
    decimal: inputs.Decimal = None,
    imports: Imports = None,
) -> None:
    """Run a topology on files, in this process, with no service.

    Prints a JSON object for each result. Exits with 3 if some events could not be used.
    """
    rejections = inputs.Rejections()
    reading = inputs.reading(rejections, time_column, date_order, zone, decimal, time_unit)
    topology = load(file, imports)
    with (
        concealing(topology.variables),
        closing(Runner(topology, show or None, _printer, lambda e, error: rejections(e.file, e.line, error))) as runner,
        Inputs(specs, topology, reading) as files,
        Timeline(topology) as timeline,
    ):
        for events in files.each_file():
            timeline.add_file(with_progress(events, files.fraction_read))
        runner.run(timeline, with_progress(timeline, timeline.fraction_given))
    if runner.skipped_nulls:
        warn(f"{runner.skipped_nulls} of the events had null as their data and were skipped")
    rejections.exit_if_any()


def _printer(stream: Stream) -> Callable[[Sequence[Row]], Any]:
    line = line_writer(stream)
    return lambda rows: sys.stdout.write("".join(map(line, rows)))
