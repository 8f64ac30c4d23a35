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
from headrace.errors import RowError
from headrace.formats.events import Event, line_writer
from headrace.formats.view_lines import change_writer, row_writer
from headrace.plan.model import Stream
from headrace.plan.secrets import concealing
from headrace.rows import Row
from headrace.runtime.local import Runner, Timeline
from headrace.runtime.local.contents import ViewContents


def command(
    file: TopologyFile,
    specs: Annotated[list[str], typer.Option("--input", "-i", metavar="FILE", help=inputs.INPUT_HELP)],
    show: Annotated[
        list[str] | None, typer.Option(metavar="STREAM", help="Print this stream, not the sinks. May be repeated.")
    ] = None,
    final: Annotated[bool, typer.Option("--final", help="Print each view's rows at the end, not its changes.")] = False,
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
    views = topology.views
    if final and not show:
        show = [name for name, stream in topology.streams.items() if stream.sinks or name in views]
    gathered: list[ViewContents] = []

    def output(stream: Stream) -> Callable[[Sequence[Row]], Any]:
        view = views.get(stream.name)
        if view and final:
            gathered.append(ViewContents(view))
            return gathered[-1].apply
        return _printer(change_writer(view) if view and not view.adds_only else line_writer(stream))

    def reject(event: Event, error: RowError) -> None:
        rejections(event.file, event.line, error)

    with (
        concealing(topology.variables),
        closing(Runner(topology, show or None, output, reject, merges_changes=final)) as runner,
        Inputs(specs, topology, reading) as files,
        Timeline(topology) as timeline,
    ):
        for events in files.each_file():
            timeline.add_file(with_progress(events, files.fraction_read))
        runner.run(timeline, with_progress(timeline, timeline.fraction_given))
    for contents in gathered:
        _printer(row_writer(contents.view))(contents.rows())
    if runner.skipped_nulls:
        warn(f"{runner.skipped_nulls} of the events had null as their data and were skipped")
    rejections.exit_if_any()


def _printer(line: Callable[[Row], str]) -> Callable[[Sequence[Row]], Any]:
    return lambda rows: sys.stdout.write("".join(map(line, rows)))
