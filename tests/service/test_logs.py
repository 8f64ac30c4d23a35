import json
import logging

from headrace.service.logs import JsonFormatter, TextFormatter

RECORD = logging.makeLogRecord(
    {"name": "headrace.test", "levelname": "WARNING", "msg": "can't read %s", "args": ("a\n\x1b[2J",), "created": 1.5}
    | {"process": 7, "topic": "Logins", "partition": 0, "offset": 12}
)


def test_a_json_line_names_topic_partition_and_offset():
    assert json.loads(JsonFormatter().format(RECORD)) == {
        "time": "1970-01-01T00:00:01.500Z",
        "level": "warning",
        "logger": "headrace.test",
        "process": 7,
        "message": "can't read a\n\x1b[2J",
        "topic": "Logins",
        "partition": 0,
        "offset": 12,
    }


def test_a_text_line_stays_one_line():
    expected = r"1970-01-01T00:00:01.500Z warning [7] can't read a\n\x1b[2J topic=Logins partition=0 offset=12"
    assert TextFormatter().format(RECORD) == expected
