"""Names the service that a worker waits for, by the connector that it stands in or that has raised."""

from collections.abc import Iterable
from traceback import walk_tb
from types import FrameType
from typing import Final

from headrace.connectors.kafka.log import Regrouped
from headrace.errors import HeadraceError
from headrace.runtime.status import StallCause
from headrace.state.errors import RedisFull

_CONNECTORS: Final[dict[str, StallCause]] = {
    "headrace.connectors.kafka": "kafka",
    "headrace.connectors.redis": "redis",
    "headrace.connectors.sql": "database",
    "headrace.connectors.registry": "registry",
}


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def service_in(frames: Iterable[FrameType]) -> StallCause | None:
    """`frames` run from the innermost outwards."""
    packages = (".".join(module_of(frame).split(".")[:3]) for frame in frames)
    return next((_CONNECTORS[package] for package in packages if package in _CONNECTORS), None)


def cause_of(error: HeadraceError) -> StallCause:
    if isinstance(error, RedisFull):
        return "redis-full"
    if isinstance(error, Regrouped):
        return "group"
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    return service_in(reversed(frames)) or "retries"
