"""`headrace test`."""

import textwrap
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Final

import typer

from headrace.cli.inputs import located
from headrace.cli.shared import Imports, load, warn
from headrace.connectors.files.expected import differences, view_differences
from headrace.connectors.files.inputs import Inputs
from headrace.connectors.files.reading import Reading
from headrace.errors import HeadraceError, RowError
from headrace.formats.events import Event
from headrace.plan.model import Stream, Topology
from headrace.plan.secrets import concealing
from headrace.rows import Row
from headrace.runtime.local import Runner, Timeline
from headrace.runtime.local.contents import ViewContents

_EXPECTED: Final = "expected.jsonl"
_EVENTS: Final = "events.jsonl"


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Searched at any depth.")] = Path(),
    imports: Imports = None,
) -> None:
    """Check topologies against their expected output.

    A case is an expected.jsonl beside a topology.sql and its input: events.jsonl, STREAM.csv files, or both.
    NAME.events.jsonl with NAME.expected.jsonl is a further case for the same topology.
    """
    cases = sorted(path for path in folder.rglob(f"*{_EXPECTED}") if not _is_hidden(path.relative_to(folder)))
    if not cases:
        raise HeadraceError(f"there is no {_EXPECTED} under {folder}", "`headrace init` makes an example")
    failed = 0
    for case in cases:
        try:
            topology = load(_program(case.parent), imports or ())
            with concealing(topology.variables):
                faults = _faults(case, topology)
        except HeadraceError as error:
            faults = [error.render()]
        failed += bool(faults)
        print("FAIL" if faults else "ok  ", case)
        for fault in faults:
            print(textwrap.indent(fault, "     "))
    print(f"{len(cases) - failed} of {len(cases)} cases passed")
    raise typer.Exit(int(failed > 0))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _program(folder: Path) -> Path:
    programs = [*folder.glob("topology.sql")] or [*folder.glob("*.sql"), *folder.glob("*.siddhi")]
    if len(programs) != 1:
        raise HeadraceError(f"{folder} needs a topology.sql")
    return programs[0]


def _inputs(case: Path, topology: Topology) -> list[str]:
    prefix = case.name.removesuffix(_EXPECTED)
    tables = {name: case.with_name(f"{prefix}{name}.csv") for name in topology.streams if "/" not in name}
    specs = [f"{name}={path}" for name, path in tables.items() if path.is_file()]
    events = case.with_name(prefix + _EVENTS)
    return [*specs, str(events)] if events.is_file() or not specs else specs


def _faults(case: Path, topology: Topology) -> list[str]:
    """Every sink is compared, and any other stream that the expected file names. Of a view, it has the last rows."""
    faults: list[str] = []

    def reject(file: str, line: int, error: RowError) -> None:
        faults.append(located(file, line, error))

    reading = Reading(reject, warn)
    expected: dict[str, list[Event]] = {name: [] for name, stream in topology.streams.items() if stream.sinks}
    views = topology.views
    streams = {**topology.streams, **{name: Stream(name, view.fields) for name, view in views.items()}}
    # A case may well expect nothing, so this file earns no warning.
    as_results = Reading(reject, lambda warning: None, has_weights=True)
    with Inputs([str(case)], replace(topology, streams=streams), as_results) as file:
        for event in file.events():
            if event.stream:
                expected.setdefault(event.stream, []).append(event)
    got: dict[str, list[Row]] = defaultdict(list)
    runner = Runner(
        topology, [*expected], lambda s: got[s.name].extend, lambda e, error: reject(e.file, e.line, error), True
    )
    with closing(runner), Inputs(_inputs(case, topology), topology, reading) as files, Timeline(topology) as timeline:
        for read in files.each_file():
            timeline.add_file(read)
        runner.run(timeline)
    for name, events in expected.items():
        if name in views:
            (contents := ViewContents(views[name])).apply(got[name])
            faults += view_differences(streams[name], events, contents.rows())
        else:
            faults += differences(streams[name], events, got[name])
    return faults
