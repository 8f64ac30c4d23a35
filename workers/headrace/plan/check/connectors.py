"""Sources and sinks: one form for the options of both spellings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headrace.errors import ProgramError, Span
from headrace.plan import model
from headrace.plan.check import unsupported
from headrace.plan.check.context import Context
from headrace.plan.check.hints import a, choices, listed
from headrace.plan.check.mappers import take_mapper
from headrace.plan.check.options import Options, position_of
from headrace.plan.expressions import SIMPLE, Field, Type

_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
# Macrometa's own streams and Siddhi's in-process topics both become Kafka topics.
_TOPIC_TYPES = ("kafka", "stream", "inMemory", "kafkaMultiDC")
# These become a topic too, but with a difference that the user should hear of.
_STAND_INS = {
    "database": "there is no Macrometa collection, so its changes are read from a Kafka topic named after it",
    "kafkamultidc": "a worker uses one Kafka cluster; copy the topic between clusters with MirrorMaker",
    "inmemory": "an `inMemory` topic becomes a Kafka topic, so under `headrace run` it carries no rows",
}
_TIME_TYPES = (Type.LONG, Type.INT, Type.DOUBLE, Type.STRING, Type.TIMESTAMP, Type.DATE)
_TIME_UNITS = ("seconds", "milliseconds", "microseconds", "nanoseconds")
_ERROR_ACTIONS = ("log", "stream", "wait", "retry", "store")
# These select geo-replication or tune another engine's threads, and change no result.
_WITHOUT_EFFECT = ("replication.type", "stream.type", "collection.type", "threading.option", "is.binary.message")
_WITHOUT_EFFECT_ON_SOURCES = ("enable.offsets.commit", "enable.async.commit", "enable.auto.commit", "subscription.name")
# Upstream options that a user could expect to matter, with what happens instead.
_OVERRULED = {
    "bootstrap.servers": "a worker reads and writes the cluster that `--brokers` names",
    "optional.configuration": "Kafka settings are given to the worker, for all its topics",
}
_OVERRULED_ON_SOURCES = {
    "group.id": "the consumer group takes the topology's name",
    "seq.enabled": "transactions keep records from repeating",
}
# These choose which records are read, so ignoring one would change the results.
_REFUSED_ON_SOURCES = {
    "partition.no": "every partition of the topic is read",
    "partition.no.list": "every partition of the topic is read",
    "topic.offsets.map": "the worker's `--start` says where a new topology begins",
    "subscription.initial.position": "the worker's `--start` says where a new topology begins",
}
# Of `optional.configuration`, the settings that do more than tune a client, each with its cure.
_DECISIVE_SETTINGS = {
    r"auto\.offset\.reset:(?!earliest$)": "the worker's `--start` says where a new topology begins",
    r"isolation\.level:(?!read_committed$)": "only committed records are read",
    r"security\.protocol:(?!plaintext$)|sasl\.|ssl\.": "give it to the worker, for all its topics",
    r"partitioner\.": "choose the partition with the sink's `key` or `partition.no`",
    r"interceptor\.|(key|value)\.(de)?serializer:(?!org\.apache\.kafka\..*\.(string|bytearray))": (
        "no Java class runs here, so choose a `map.type` and a `key.format`"
    ),
}
_OVERRULED_ON_SINKS = {
    "sequence.id": "transactions keep records from repeating",
    "key.shared.attributes": "set a record's key with `key='{{field}}'`",
}
_PASSED_TO_SINKS = ("key", "partition.no", "tombstone", "headers")
_PASSED_TO_LOGS = ("prefix", "priority")


@dataclass(frozen=True)
class Endpoint:
    """The stream or table that a source or sink is attached to."""

    name: str
    fields: Sequence[Field]


def sends_errors_to_stream(options: Options, *keys: str) -> bool:
    """Every other action comes to the same here: a failed row is dead-lettered, and an outage is waited out."""
    return "stream" in [options.choice(key, _ERROR_ACTIONS) for key in keys]


def check_source(context: Context, options: Options, endpoint: Endpoint) -> model.Source:
    type = _take_type(context, options, "source", (*_TOPIC_TYPES, "database"))
    written = options.take("topic", "topic.list", "stream.list", "stream", "collection", "collection.name")
    topics = [name.strip() for name in written.value.split(",")] if written else [endpoint.name]
    key = _take_field(options, "key", endpoint)
    time = _take_field(options, "time", endpoint, _TIME_TYPES)
    time_unit = options.choice("time.unit", _TIME_UNITS)
    if time_unit and (time is None or endpoint.fields[time].type in (Type.TIMESTAMP, Type.DATE)):
        raise ProgramError("`time.unit` needs a number as the time", "name that field with `time='...'`", options.span)
    lateness_ms = options.duration_ms("lateness", least=0)
    on_late = options.choice("on.late", ("run", "dead-letter"))
    mapper = take_mapper(options, endpoint.name, endpoint.fields, is_source=True)
    options.take_all(*_WITHOUT_EFFECT, *_WITHOUT_EFFECT_ON_SOURCES)
    _refuse_choice_of_records(options)
    _warn_of_overruled(context, options, _OVERRULED | _OVERRULED_ON_SOURCES)
    options.finish(context)
    return model.Source(
        tuple(dict.fromkeys(_topic_for(context, type, topic, (written or options).span) for topic in topics)),
        mapper,
        key,
        time,
        lateness_ms,
        on_late,
        {"time.unit": time_unit} if time_unit else {},
        has_text_key=key is None or _has_text_key(mapper, endpoint.fields[key]),
        span=options.span,
    )


def _has_text_key(mapper: model.Mapper, field: Field) -> bool:
    # Debezium's keys are records.
    is_record = mapper.type == "debezium" or "," in mapper.options.get("key.fields", "")
    is_text = mapper.options.get("key.format", "text").lower() == "text" and not is_record
    return is_text and field.type.kind in ("string", "int", "long", "float", "double", "bool")


def check_sink(context: Context, options: Options, endpoint: Endpoint) -> model.Sink:
    type = _take_type(context, options, "sink", (*_TOPIC_TYPES, "log"))
    is_log = type == "log"
    if fan_out := options.take_prefixed("distribution.", "destination."):
        hint = (
            "give the sink `key='{{field}}'` to spread rows over a topic's partitions, or write a query for each topic"
        )
        raise ProgramError("a sink's `distribution` over destinations is not supported", hint, fan_out[0].span)
    written = None if is_log else options.take("topic", "stream", "stream.list", "topic.list")
    passed = {key: value for key in (_PASSED_TO_LOGS if is_log else _PASSED_TO_SINKS) if (value := options.text(key))}
    passed |= {f"headers.{header.key.partition('.')[2]}": header.value for header in options.take_prefixed("headers.")}
    mapper = take_mapper(options, endpoint.name, endpoint.fields, is_source=False)
    options.take_all(*_WITHOUT_EFFECT)
    _warn_of_overruled(context, options, _OVERRULED | _OVERRULED_ON_SINKS)
    options.finish(context)
    if is_log:
        return model.Sink("log", endpoint.name, mapper, passed, span=options.span)
    topic = _topic_for(context, type, written.value.strip() if written else endpoint.name, (written or options).span)
    return model.Sink("kafka", topic, mapper, passed, span=options.span)


def _topic_for(context: Context, type: str, name: str, span: Span) -> str:
    """Other systems allow more in a name than Kafka does."""
    topic = name if type.startswith("kafka") or "{{" in name else re.sub(r"[^A-Za-z0-9._-]", "_", name)
    if topic != name:
        context.warn(f"Kafka does not allow the name '{name}', so each character that it forbids becomes `_`", span)
    return checked_topic(topic, span)


def checked_topic(name: str, span: Span | None) -> str:
    if "{{" in name:
        raise ProgramError("a topic's name can't depend on the row", "write a query and a sink for each topic", span)
    if not _TOPIC.fullmatch(name) or name in (".", ".."):
        hint = "name it with `topic='...'`, in at most 249 letters, digits, dots, hyphens and underscores"
        raise ProgramError(f"Kafka does not allow a topic called '{name}'", hint, span)
    return name


def _take_type(context: Context, options: Options, role: str, allowed: Sequence[str]) -> str:
    option = options.take("type")
    if option is None:
        return "kafka"
    if option.value.lower() not in map(str.lower, allowed):
        unsupported.refuse_transport(role, option.value, option.span)
        hint = choices(option.value, allowed, f"{role} types")
        raise ProgramError(f"there is no {role} type `{option.value}`", hint, option.span)
    if difference := _STAND_INS.get(option.value.lower()):
        context.warn(difference, option.span)
    return option.value.lower()


def _take_field(options: Options, key: str, endpoint: Endpoint, types: Sequence[Type] = SIMPLE) -> int | None:
    option = options.take(key)
    if option is None:
        return None
    index = position_of(option.value.strip(), endpoint.fields, endpoint.name, option.span)
    found = endpoint.fields[index].type
    if (found not in types or found is Type.OBJECT) and not (found.is_decimal and types is SIMPLE):
        hint = f"its type must be one of {listed(type.value for type in types if type != Type.OBJECT)}"
        raise ProgramError(f"`{key}` names `{option.value}`, which is {a(found)}", hint, option.span)
    return index


def _refuse_choice_of_records(options: Options) -> None:
    for key, reason in _REFUSED_ON_SOURCES.items():
        for option in options.take_all(key):
            if option.value.lower() != "earliest":
                hint = "remove it, and leave rows out with a filter, such as one on `eventTimestamp()`"
                raise ProgramError(f"`{key}` is not supported: {reason}", hint, option.span)


def _refuse_decisive_settings(settings: str, span: Span) -> None:
    for setting in "".join(settings.lower().replace("=", ":").split()).split(","):
        for pattern, cure in _DECISIVE_SETTINGS.items():
            if re.match(pattern, setting):
                message = f"`{setting.partition(':')[0]}` can't be set in `optional.configuration`"
                raise ProgramError(message, f"remove it: {cure}", span)


def _warn_of_overruled(context: Context, options: Options, reasons: dict[str, str]) -> None:
    for key, reason in reasons.items():
        for option in options.take_all(key):
            if key == "optional.configuration":
                _refuse_decisive_settings(option.value, option.span)
            if option.value.lower() != "false":
                context.warn(f"`{key}` is ignored: {reason}", option.span)
