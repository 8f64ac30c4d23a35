"""Infers a source from records, and reads them with its printed text, as a user would."""

import json
from dataclasses import dataclass
from decimal import Decimal

from confluent_kafka import Message

from headrace.discovery.inference import Wishes, infer
from headrace.formats.codec import BadRecord, decoder
from headrace.formats.events import find_stream, line_writer
from headrace.formats.tombstones import record_fields
from headrace.load import load_text
from headrace.plan.model import Stream


def exact(text):
    return json.loads(text, parse_float=Decimal)


@dataclass
class Trial:
    text: str
    types: dict
    # As `preview` prints them. A dead letter is its cause.
    rows: list
    notes: str


def tried(values, keys=(), topic="orders", **wishes):
    encoded = [value.encode() if isinstance(value, str) else value for value in values]
    encoded = [json.dumps(value).encode() if isinstance(value, dict | list) else value for value in encoded]
    records = [
        Message(value=value, key=keys[at] if keys else None, partition=0, offset=at, timestamp=(1, 1_800_000_000_000))
        for at, value in enumerate(encoded)
    ]
    inferred = infer(topic, records, Wishes(**wishes))
    text = inferred.text(topic, topic, {})
    stream = find_stream(load_text(text), topic)
    fields = record_fields(stream, stream.sources[0])
    line, rows = line_writer(Stream(topic, tuple(fields))), []
    for item in decoder(stream, stream.sources[0]).decode_batch(records)[0]:
        chunk = [item] if isinstance(item, tuple | BadRecord) else item or []
        rows += [row.cause if isinstance(row, BadRecord) else exact(line(row))["data"] for row in chunk]
    types = {field.name: field.type.value for field in fields}
    return Trial(text, types, rows, "\n".join(inferred.notes + inferred.warnings))
