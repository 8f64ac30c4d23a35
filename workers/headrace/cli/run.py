"""`headrace run`."""

from contextlib import closing
from typing import Annotated

import typer

from headrace.cli import inputs
from headrace.cli.output import FormatOption, printer_for
from headrace.cli.progress import with_progress
from headrace.cli.results import Final, Results, Show
from headrace.cli.shared import Imports, TopologyFile, load, warn
from headrace.connectors.files.inputs import Inputs
from headrace.errors import RowError
from headrace.formats.events import Event
from headrace.plan.secrets import concealing
from headrace.runtime.local import Runner, Timeline


def command(
    file: TopologyFile,
    specs: Annotated[list[str], typer.Option("--input", "-i", metavar="FILE", help=inputs.INPUT_HELP)],
    show: Show = None,
    final: Final = False,
    format: FormatOption = None,
    sort: Annotated[bool, typer.Option("--sort", hidden=True, help="Has no effect: files are always sorted.")] = False,
    time_column: inputs.TimeColumn = None,
    time_unit: inputs.TimeUnit = None,
    date_order: inputs.DateOrder = None,
    zone: inputs.Zone = "UTC",
    decimal: inputs.Decimal = None,
    imports: Imports = None,
) -> None:
    """Run a topology on files, in this process, with no service.

    Prints its results. Exits with 3 if some events could not be used.
    """
    rejections = inputs.Rejections()
    reading = inputs.reading(rejections, time_column, date_order, zone, decimal, time_unit)
    topology = load(file, imports)
    results = Results(topology, printer_for(format), final=final)

    def reject(event: Event, error: RowError) -> None:
        rejections(event.file, event.line, error)

    with (
        concealing(topology.variables),
        closing(
            Runner(topology, show or results.usual_streams(), results.output, reject, merges_changes=final)
        ) as runner,
        Inputs(specs, topology, reading) as files,
        Timeline(topology) as timeline,
    ):
        for events in files.each_file():
            timeline.add_file(with_progress(events, files.fraction_read))
        runner.run(timeline, with_progress(timeline, timeline.fraction_given))
    results.finish()
    if runner.skipped_nulls:
        warn(f"{runner.skipped_nulls} of the events had null as their data and were skipped")
    rejections.exit_if_any()
