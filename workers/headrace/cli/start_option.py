"""The `--start` option."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from headrace.errors import HeadraceError
from headrace.formats.times import epoch_ms
from headrace.runtime.starts import StartChoice


def start_choice(text: str) -> StartChoice:
    match text.strip().lower():
        case "earliest":
            return "earliest"
        case "latest":
            return "latest"
    try:
        moment = datetime.fromisoformat(text.strip().upper()) if "-" in text else None
    except ValueError:
        moment = None
    if moment is None:
        raise HeadraceError(f"`{text}` is not earliest, latest or a time such as 2026-03-01T09:30:00Z")
    if (time_ms := epoch_ms(moment)) > epoch_ms(datetime.now(UTC)):
        raise HeadraceError(f"{text} is in the future (a time with no offset is in UTC): say `latest` to begin now")
    return max(time_ms, 0)


def _checked(text: str) -> str:
    try:
        start_choice(text)
    except HeadraceError as error:
        raise typer.BadParameter(error.message) from None
    return text


StartOption = Annotated[
    str,
    typer.Option(
        "--start",
        metavar="earliest|latest|TIME",
        envvar="HEADRACE_START",
        callback=_checked,
        help="Where to begin in a source that was never read. A time is ISO 8601. Tables are always read whole.",
    ),
]
