"""Which streams `run` and `preview` print, and how."""

from typing import Annotated

import typer

from headrace.cli.output import Printer, Shown
from headrace.cli.output.printer import Write
from headrace.plan.model import Stream, Topology
from headrace.runtime.local.contents import ViewContents

Show = Annotated[
    list[str] | None, typer.Option(metavar="STREAM", help="Print this stream, not the sinks. May be repeated.")
]
Final = Annotated[bool, typer.Option("--final", help="Print each view's rows at the end, not its changes.")]


class Results:
    """If they are `final`, a view's changes are gathered, and its rows are printed at the end."""

    def __init__(
        self, topology: Topology, printer: Printer, *, final: bool, most_final_rows: int | None = None
    ) -> None:
        self._topology, self._printer, self._final = topology, printer, final
        self._most_final_rows = most_final_rows
        self._gathered: list[tuple[ViewContents, Write]] = []

    def usual_streams(self) -> list[str]:
        streams, views = self._topology.streams, self._topology.views
        return [name for name, stream in streams.items() if stream.sinks or (self._final and name in views)]

    def gathers(self, stream: Stream) -> bool:
        return self._final and stream.name in self._topology.views

    def output(self, stream: Stream) -> Write:
        if self.gathers(stream):
            view = self._topology.views[stream.name]
            shown = Shown(view.fields[: len(view.fields) - view.sort_fields], view.name)
            self._gathered.append((contents := ViewContents(view), self._printer.writer(shown)))
            return contents.apply
        return self._printer.writer(Shown.of(stream, self._topology))

    def flush(self) -> None:
        self._printer.flush()

    def finish(self) -> None:
        for contents, write in self._gathered:
            write(contents.rows()[: self._most_final_rows])
        self._printer.finish()
