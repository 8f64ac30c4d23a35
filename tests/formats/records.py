"""Builds the decoder or encoder of a one-stream program, and feeds it."""

from confluent_kafka import Message

from headrace.formats.codec import BadRecord, decoder, encoder
from headrace.load import load_text


def _with(options):
    return f"WITH (type='kafka'{', ' if options else ''}{options})"


def source(fields, options=""):
    stream = load_text(f"CREATE SOURCE S {_with(options)} ({fields});").streams["S"]
    return decoder(stream, stream.sources[0])


def table(fields, key, options=""):
    program = f"CREATE TABLE T {_with(options)} ({fields}); CREATE UNIQUE INDEX k ON TABLE T ({key});"
    stream = load_text(program).streams["T.feed"]
    return decoder(stream, stream.sources[0])


def sink(fields, options="", prefix=""):
    stream = load_text(f"CREATE SINK S {_with(options)} ({fields});").streams["S"]
    return encoder(stream, stream.sinks[0], prefix)


def record(value, **parts):
    return Message(value=value.encode() if isinstance(value, str) else value, **parts)


def read(reader, value, **parts):
    """The record's rows without their times, None for a null, or the cause of its dead letter."""
    (item,), plain = reader.decode_batch([record(value, **parts)])
    assert plain == isinstance(item, tuple)
    if isinstance(item, BadRecord):
        return item.cause
    return None if item is None else [row[:-1] for row in ([item] if plain else item)]


def write(writer, *rows):
    """The values of a chunk's records, or the causes of their dead letters."""
    return [out.error.cause if out.error else out.value for out in writer.encode([(*row, 0) for row in rows])]
