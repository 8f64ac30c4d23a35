"""Avro records as another program would write and read them."""

import io

import fastavro


def schema(name="Order", /, **fields):
    members = [{"name": n, **(t if isinstance(t, dict) and "default" in t else {"type": t})} for n, t in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def avro(definition, event, schema_id=None):
    data = io.BytesIO()
    fastavro.schemaless_writer(data, definition, event)
    return (b"" if schema_id is None else b"\0" + schema_id.to_bytes(4)) + data.getvalue()


def parsed(definition, value):
    return fastavro.schemaless_reader(io.BytesIO(value), definition)
