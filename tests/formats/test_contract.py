"""What every format must do, with and without a registry."""

import random
import subprocess
import sys
from base64 import b64decode

import pytest

from headrace.errors import Outage, ProgramError
from headrace.formats.codec import BadRecord
from headrace.formats.protocol import PACKAGES
from headrace.formats.records import MAX_RECORD_BYTES
from headrace.load import load_text
from tests.formats.records import read, record, sink, source, table, write
from tests.formats.registry_server import RegistryServer

WITH_SCHEMAS = ["avro", "protobuf", "json-schema"]
ALONE = ["json", "json-schema", "avro", "protobuf", "debezium", "csv", "xml", "text"]
AWKWARD = 'é😀 <a&b>,"c"\r\n\\ ]]> {{s}}:='
# Each column with two values, as rows hold them.
COLUMNS = {
    "s string": (AWKWARD, " "),
    "i int": (-(2**31), 0),
    "l long": (2**63 - 1, -1),
    "f float": (0.10000000149011612, 3.4028234663852886e38),
    "d double": (0.1 + 0.2, -1e300),
    "b bool": (True, False),
    "m decimal(38,9)": (10**38 - 1, -1),
    "t timestamp": (1_772_407_800_250_001, -1),
    "day date": (20_513, -719_162),
    "raw bytes": (b"\0\xff\xfe", b"+"),
    "shop struct<town string, opened date, rent decimal(6,2)>": (["Ghent", 1, 1250], [None, None, None]),
    "lines array<struct<item string, tags array<string>>>": ([["oar", ["a", "b"]], ["rope", []]], [["x", ["y"]]]),
    "grid array<array<int>>": ([[1, 2], [], [3]], []),
    "seen map<string, timestamp>": ({"a b": 0, "<": 1}, {}),
}
FIELDS = ", ".join(COLUMNS)
ROWS = list(zip(*COLUMNS.values(), strict=True))


# A registry for each test, since their sinks all have one subject.
@pytest.fixture(params=[*ALONE, *(f"{name}+registry" for name in WITH_SCHEMAS)])
def format(request):
    name, _, has_registry = request.param.partition("+")
    with RegistryServer() as registry:
        yield f"map.type='{name}'" + (f", schema.registry='{registry.url}'" if has_registry else "")


def test_no_format_is_left_out():
    assert set(PACKAGES) == set(ALONE)


def test_a_value_of_every_type_is_read_back_as_it_was_written(format):
    writer, reader = sink(FIELDS, format), source(FIELDS, format)
    values = [value for row in ROWS for value in write(writer, row)]
    assert [read(reader, value) for value in values] == [[row] for row in ROWS]
    assert writer.values([(*row, 0) for row in ROWS]) == values


@pytest.mark.parametrize("data", [b"", b64decode("null")])
def test_bytes_that_look_like_null_are_read_back(format, data):
    # An empty CSV cell is null.
    fields, row = "all array<bytes>, one bytes", ([data, data], b"1" if "csv" in format and not data else data)
    assert read(source(fields, format), *write(sink(fields, format), row)) == [row]


def test_null_is_read_back_as_null(format):
    fields = ", ".join(name for name in COLUMNS if " array" not in name and " map" not in name and name != "s string")
    nulls = (None,) * 10
    assert read(source(fields, format), *write(sink(fields, format), nulls)) == [nulls]


@pytest.mark.parametrize(
    ("written", "value", "declared"),
    [
        ("long", 2**31, "int"),
        ("decimal(9,3)", 1005, "decimal(9,2)"),
        ("decimal(9,2)", 100_000, "decimal(5,2)"),
        ("double", 1.5, "long"),
        ("string", "soon", "timestamp"),
        ("timestamp", 1, "date"),
        ("struct<n long>", [2**31], "struct<n int>"),
        ("array<string>", ["a"], "array<int>"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_its_columns_name(format, written, value, declared):
    if "registry" not in format and format.split("'")[1] in WITH_SCHEMAS:
        with RegistryServer() as registry:
            write(sink(f"amount {written}", f"{format}, schema.registry='{registry.url}'"), (value,))
            format += f', schema.def="""{registry.schemas[0]["schema"]} """'
    (data,) = write(sink(f"amount {written}", format), (value,))
    (item,), _ = source(f"amount {declared}", format).decode_batch([record(data)])
    assert isinstance(item, BadRecord)
    assert "`amount" in item.message


def test_a_bad_record_is_an_item_and_its_neighbours_go_on(format):
    (good,) = write(sink("n int, at timestamp", format), (7, 1_772_407_800_250_001))
    values = [good, b"\xff\xff\xff", None, good + b" " * MAX_RECORD_BYTES, good]
    items, plain = source("n int, at timestamp", f"{format}, time='at'").decode_batch(list(map(record, values)))
    assert not plain
    assert items[0] == items[4] == (7, 1_772_407_800_250_001, 1_772_407_800_250)
    assert (type(items[1]), items[2], items[3].cause) == (BadRecord, None, "too-large")


def test_a_tombstone_deletes_and_a_column_can_come_from_the_key(format):
    (value,) = write(sink("n int", format), (1,))
    assert read(source("id long, n int", f"{format}, key.format='long', key.fields='id'"), value, key=bytes(8)) == [
        (0, 1)
    ]
    (value,) = write(sink("n int, id long", format), (1, 7))
    reader = table("n int, id long", "id", format)
    assert read(reader, value, key=b'{"id": 7}')[0][:2] == (1, 7)
    assert read(reader, None, key=b'{"id": 7}') == [(None, 7, True)]


@pytest.mark.parametrize("build", [source, sink])
def test_an_unknown_option_is_refused(format, build):
    with pytest.raises(ProgramError, match="no option `colour`"):
        build("n int", f"{format}, map.colour='red'")


def damaged(value, draw):
    value = bytearray(value)
    for _ in range(draw.choice([1, 1, 2, 6])):
        at, other = draw.randrange(len(value) + 1), draw.randrange(len(value) + 1)
        pieces = [draw.randbytes(draw.randrange(4)), value[other : other + 12], b"9" * 30, b"e999", b'"', b"\\ud800"]
        value[at : at + draw.randrange(4)] = draw.choice(pieces)
    return bytes(value)


@pytest.mark.parametrize("rounds", [80, pytest.param(15_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("width", [6, len(COLUMNS)])
def test_damaged_records_give_rows_or_dead_letters_and_the_batch_path_agrees(format, rounds, width):
    fields, draw = ", ".join(list(COLUMNS)[:width]), random.Random(rounds)
    values = [value for row in ROWS for value in write(sink(fields, format), row[:width])]
    reader, keyed, writer = source(fields, format), table("id long", "id"), sink(fields)
    for _ in range(rounds):
        value = damaged(draw.choice(values), draw)
        try:
            rows = reader.decode(record(value))
            list(writer.encode(rows))
            careful = [row[:-1] for row in rows]
        except BadRecord as error:
            careful = error.cause
            error.message.encode()
        assert repr(read(reader, value)) == repr(careful), value
        assert read(keyed, None, key=value[:12]) is not None


@pytest.mark.parametrize("name", WITH_SCHEMAS)
def test_columns_are_taken_from_the_schema_and_written_with_it(registry, name):
    options = f"map.type='{name}', {registry.option}"
    write(sink(FIELDS, options), ROWS[0])
    program = f"CREATE SOURCE A WITH (topic='S', {options}); CREATE SINK B WITH (topic='B', {options}, schema.id='1');"
    streams = load_text(f"{program} INSERT INTO B SELECT * FROM A;").streams
    # JSON Schema can say how fine a number is, and not how many digits it has.
    expected = FIELDS.replace("(6,2)", "(38,2)") if name == "json-schema" else FIELDS
    assert ", ".join(f"{field.name} {field.type.value}" for field in streams["A"].fields) == expected
    assert streams["B"].fields == streams["A"].fields
    with pytest.raises(ProgramError, match="Subject 'other-value' not found"):
        load_text(f"CREATE SOURCE A WITH (topic='other', {options});")


@pytest.mark.parametrize("name", WITH_SCHEMAS)
def test_an_outage_of_the_registry_is_never_a_dead_letter(registry, name):
    options = f"map.type='{name}', {registry.option}"
    (value,) = write(sink("n int", options), (1,))
    reader, registry.failure = source("n int", options), 503
    with pytest.raises(Outage):
        read(reader, value)
    with pytest.raises(Outage):
        write(sink("n int", options), (1,))
    registry.failure = None
    assert [read(reader, one) for one in (value, b"\0\x80" + value[2:])] == [[(1,)], "unknown-schema"]


def test_a_formats_libraries_are_imported_only_when_it_is_used():
    program = """if True:
        import sys
        from headrace.formats.codec import check_formats
        from headrace.load import load_text
        check_formats(load_text("CREATE TABLE T WITH (type='kafka', key='id') (id long);").streams.values())
        print(*{"fastavro", "google.protobuf", "jsonschema", "lxml", "confluent_kafka"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
