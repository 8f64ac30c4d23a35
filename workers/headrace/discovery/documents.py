"""Columns for JSON records."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from headrace.discovery.detection import has_connect_wrapper
from headrace.discovery.shapes import Shape
from headrace.discovery.source import Column, Inferred, json_path
from headrace.formats.json.mapper import document
from headrace.formats.records import BadRecord
from headrace.language.limits import MAX_FIELDS
from headrace.language.types import Type


def documents_in(values: Iterable[bytes]) -> list[Any]:
    found = []
    for value in values:
        with suppress(BadRecord):
            found.append(document(value))
    return found


def shape_of(values: Iterable[Any]) -> Shape:
    shape = Shape()
    for value in values:
        shape.add(value)
    return shape


def json_column(name: str, shape: Shape, path: str | None = None) -> Column:
    if type := shape.type(name):
        return Column(name, type, path, shape.remark(name))
    # Through a path, a string takes a number with its own digits.
    return Column(name, Type.STRING, path or json_path(name), "no type of number holds these exactly")


def infer_json(values: Sequence[bytes]) -> Inferred:
    inferred, documents = Inferred("json"), documents_in(values)
    if 2 * sum(map(has_connect_wrapper, documents)) > len(documents):
        inferred.options["enclosing.element"] = "$.payload"
        documents = [found["payload"] for found in documents if has_connect_wrapper(found)]
    events = [event for found in documents for event in (found if type(found) is list else [found])]
    if not (objects := [event for event in events if type(event) is dict]):
        inferred.columns.append(json_column("value", shape_of(events), "$"))
        return inferred
    # The mapper takes Siddhi's wrapper off, unless `event` is a column.
    wrappers = sum(map(_is_wrapper, objects))
    unwraps = wrappers and not any("event" in event for event in objects if not _is_wrapper(event))
    shape = shape_of(event["event"] if unwraps and _is_wrapper(event) else event for event in objects)
    if not 0 < len(shape.members) < MAX_FIELDS:
        inferred.columns.append(json_column("value", shape_of(objects), "$"))
        return inferred
    inferred.columns += [json_column(name, member) for name, member in shape.members.items()]
    inferred.rename_unwritable()
    if unwraps and any(column.path for column in inferred.columns):
        # Beside a path the mapper leaves the wrapper on, so it is a column after all.
        shape = shape_of(objects)
        inferred.columns = [json_column(name, member) for name, member in shape.members.items()]
        inferred.columns[list(shape.members).index("event")].path = "$.event"
        inferred.rename_unwritable()
    if any(map(shape.is_optional, shape.members)):
        inferred.options["fail.on.missing.attribute"] = "false"
    return inferred


def _is_wrapper(event: dict[str, Any]) -> bool:
    return len(event) == 1 and type(event.get("event")) is dict
