"""The options that say how to read event files, and what is reported about them."""

import sys
from datetime import UTC
from enum import StrEnum
from typing import Annotated, Any, Final, cast

import typer

from headrace.cli.shared import warn
from headrace.connectors.files.reading import Reading
from headrace.errors import RowError
from headrace.formats.times import TimeReader

SOME_ROWS_FAILED: Final = 3


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


class Unit(StrEnum):
    seconds = "seconds"
    milliseconds = "milliseconds"
    microseconds = "microseconds"
    nanoseconds = "nanoseconds"


class Mark(StrEnum):
    point = "point"
    comma = "comma"


INPUT_HELP: Final = "An event file, or STREAM=rows.csv, or STREAM=rows.jsonl. `-` is standard input. May be repeated."
TimeColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column with the time, if not `time`.")]
DateOrder = Annotated[Order | None, typer.Option(help="Whether 01/02/2026 has the day or the month first.")]
TimeUnit = Annotated[Unit | None, typer.Option(help="The unit of times that are numbers, if not told by their size.")]
Zone = Annotated[str, typer.Option(metavar="NAME", help="The zone of times that name none, such as Europe/Oslo.")]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark of CSV files, where they leave it in doubt.")]


def located(file: str, line: int, error: RowError) -> str:
    text = f"{file}, line {line}: {error.message}" + (f" ({error.hint})" if error.hint else "")
    return text.replace("\n", "\\n")


class Rejections:
    """Reports what a worker would dead-letter."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, file: str, line: int, error: RowError) -> None:
        self.report(located(file, line, error))

    def report(self, text: str) -> None:
        self.count += 1
        print(text.replace("\n", "\\n"), file=sys.stderr)

    def exit_if_any(self) -> None:
        if self.count:
            print(f"{self.count} {'event' if self.count == 1 else 'events'} could not be used", file=sys.stderr)
            raise typer.Exit(SOME_ROWS_FAILED)


def reading(
    rejections: Rejections,
    time_column: str | None,
    order: Order | None,
    zone: str,
    decimal: Mark | None,
    unit: Unit | None = None,
) -> Reading:
    return Reading(rejections, warn, time_column, TimeReader(cast(Any, order), _zone(zone), unit), cast(Any, decimal))


def _zone(name: str) -> Any:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise typer.BadParameter(f"`{name}` is not a zone such as Europe/Oslo", param_hint="--zone") from None
