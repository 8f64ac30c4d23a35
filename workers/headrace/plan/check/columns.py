"""A stream or a table that lists no columns takes them from the schema of its topic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.context import Context
from headrace.plan.check.mappers import take_mapper
from headrace.plan.check.options import Options

Definition = TypeVar("Definition", tree.StreamDefinition, tree.TableDefinition)

_ENDPOINTS = ("source", "sink", "table", "store")
_NAMES_A_SCHEMA = ("schema.def", "schema.id", "schema.version")


def with_columns(context: Context, written: Definition) -> Definition:
    """The first source or sink decides."""
    if written.columns:
        return written
    name, span = written.name.text, written.name.span
    endpoint = next((annotation for annotation in written.annotations if annotation.name in _ENDPOINTS), None)
    if endpoint is None:
        raise ProgramError(f"`{name}` has no columns", "list them after the name, as in `(id long, item string)`", span)
    # Paths are checked against the columns, so they wait for them.
    options = Options((o for o in endpoint.options if "attributes" not in o.key.split(".")), "a topic", endpoint.span)
    topic = (options.text("topic", "topic.list") or name).split(",")[0].strip()
    mapper = take_mapper(options, name, (), is_source=endpoint.name != "sink")
    fields = context.catalog.columns(model.Source((topic,), mapper, span=endpoint.span))
    columns = tuple(tree.Column(span, tree.Name(span, field.name), field.type.value) for field in fields)
    is_named = any(option in mapper.options for option in _NAMES_A_SCHEMA)
    annotations = written.annotations if is_named else _with_latest_schema(written.annotations, endpoint)
    return replace(written, columns=columns, annotations=annotations)


def _with_latest_schema(
    annotations: Sequence[tree.Annotation], endpoint: tree.Annotation
) -> tuple[tree.Annotation, ...]:
    """What is written for this topic must have the schema that the columns came from, not one derived from them."""
    pinned = replace(endpoint, options=(*endpoint.options, tree.Option(endpoint.span, "map.schema.version", "latest")))
    return tuple(pinned if annotation is endpoint else annotation for annotation in annotations)
