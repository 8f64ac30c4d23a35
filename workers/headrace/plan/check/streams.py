"""Checks the definitions of streams, triggers and named windows, and gives streams their default topics."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import limits, tree
from headrace.language.types import names_instants
from headrace.plan import model
from headrace.plan.check.columns import with_columns
from headrace.plan.check.connectors import Endpoint, check_sink, check_source, checked_topic, sends_errors_to_stream
from headrace.plan.check.context import Context
from headrace.plan.check.hints import located
from headrace.plan.check.inputs import check_window
from headrace.plan.check.options import Annotations
from headrace.plan.check.scope import Scope, input_row
from headrace.plan.check.typer import Typer
from headrace.plan.expressions import Clock, Field, Type

_ERROR = Field("_error", Type.OBJECT)
_TRIGGER_FIELDS = (Field("triggered_time", Type.LONG),)


def fields_of(name: tree.Name, columns: Sequence[tree.Column]) -> tuple[Field, ...]:
    if name.text.startswith(("#", "!")):
        hint = "a query in a `partition` block makes it, by inserting into it"
        if name.text.startswith("!"):
            hint = f"it exists once `{name.text[1:]}` is defined with `@OnError(action='stream')`"
        raise ProgramError(f"`{name.text}` can't be defined", hint, name.span)
    limits.check_field_count(len(columns), name.span)
    fields: dict[str, Field] = {}
    for column in columns:
        if column.name.text in fields:
            raise ProgramError(f"`{name.text}` has two fields called `{column.name.text}`", "rename one", column.span)
        clock = Clock.INSTANT if names_instants(column.type) else None
        fields[column.name.text] = Field(column.name.text, Type(column.type), clock)
    return tuple(fields.values())


def define_stream(context: Context, written: tree.StreamDefinition) -> None:
    written = with_columns(context, written)
    name = written.name.text
    endpoint = Endpoint(name, fields := fields_of(written.name, written.columns))
    annotations = Annotations(written.annotations, "a stream")
    sources, sinks = annotations.take_all("source"), annotations.take_all("sink")
    asks_for_faults = [sends_errors_to_stream(options, "on.error", "OnError.action") for options in sources + sinks]
    if on_error := annotations.take("OnError"):
        asks_for_faults.append(sends_errors_to_stream(on_error, "action"))
        on_error.finish(context)
    annotations.ignore("Async", "info")
    annotations.finish(context)
    stream = model.Stream(
        name,
        fields,
        tuple(check_source(context, options, endpoint) for options in sources),
        tuple(check_sink(context, options, endpoint) for options in sinks),
        has_fault_stream=any(asks_for_faults),
        span=written.name.span,
    )
    read = {topic for source in stream.sources for topic in source.topics}
    if looping := next((sink for sink in stream.sinks if sink.type == "kafka" and sink.topic in read), None):
        message = f"`{name}` reads and writes the topic '{looping.topic}', so each record would go round for ever"
        raise ProgramError(message, "give the sink another `topic`", looping.span)
    context.define(written.name, stream)
    if stream.has_fault_stream:
        if any(field.name == _ERROR.name for field in fields):
            raise ProgramError(f"`!{name}` adds a field `{_ERROR.name}`", "rename yours", written.name.span)
        context.definitions[f"!{name}"] = model.Stream(f"!{name}", (*fields, _ERROR), span=stream.span)


def check_fault_stream(context: Context, written: tree.StreamDefinition) -> None:
    """A fault stream needs no definition, but one that states its true shape does no harm."""
    fields = context.lookup(written.name).fields
    if fields != tuple(Field(column.name.text, Type(column.type)) for column in written.columns):
        hint = f"remove this; it has the fields of `{written.name.text[1:]}` and then `_error object`"
        raise ProgramError(f"`{written.name.text}` already exists, with other fields", hint, written.name.span)


def define_trigger(context: Context, written: tree.TriggerDefinition) -> model.Trigger:
    Annotations(written.annotations, "a trigger").finish(context)
    stream = model.Stream(written.name.text, _TRIGGER_FIELDS, span=written.name.span)
    declared = context.find(stream.name)
    # A stream of the same shape may be defined too, to give the trigger a sink.
    if not (isinstance(declared, model.Stream) and declared.fields == stream.fields):
        context.define(written.name, stream)
    at = written.at.value
    if not isinstance(at, str):
        if not at:
            raise ProgramError("a trigger's interval can't be zero", "write `1 sec`, for instance", written.at.span)
        return model.Trigger(stream.name, interval_ms=int(at), span=written.span)
    if at.strip().lower() == "start":
        return model.Trigger(stream.name, span=written.span)
    with located(written.at.span, "write 'start', or a cron expression such as '0 30 6 ? * MON'"):
        context.catalog.check_cron(at)
    return model.Trigger(stream.name, cron=at, span=written.span)


def define_window(context: Context, written: tree.WindowDefinition) -> None:
    name = written.name.text
    annotations = Annotations(written.annotations, "a named window")
    annotations.ignore("info")
    annotations.finish(context)
    fields = fields_of(written.name, written.columns)
    window = check_window(Typer(context, Scope.of(input_row(name, name, fields))), written.window)
    context.define(written.name, model.NamedWindow(name, fields, window, written.kind, span=written.name.span))


def with_default_topic(stream: model.Stream, read: Collection[str], written: Collection[str]) -> model.Stream:
    """A stream that nothing writes is a source, and one that nothing reads is a sink, unless it says otherwise."""
    name = stream.name
    if stream.sources:
        return stream
    if name not in written:
        # A sink on a query's input, such as a log, watches it. One on the stream's own topic would feed itself.
        is_watched = name in read and all(sink.type == "log" or sink.topic != name for sink in stream.sinks)
        if is_watched or not stream.sinks:
            return replace(stream, sources=(model.Source((checked_topic(name, stream.span),), span=stream.span),))
    elif name not in read and not stream.sinks:
        topic = checked_topic(f"{name[1:]}.faults" if name.startswith("!") else name, stream.span)
        return replace(stream, sinks=(model.Sink("kafka", topic, span=stream.span),))
    return stream
