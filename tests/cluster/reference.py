"""The file runner's answer, and a cluster's, in a shape that can be compared."""

import json
import subprocess
from itertools import zip_longest

from tests.harness import HEADRACE

YEAR_MS = 365 * 86_400_000


def from_file(topology, events, folder):
    """By sink stream, the (time, row) pairs that `headrace run` gives."""
    path = folder / "events.jsonl"
    lines = ({name: event[name] for name in ("stream", "time", "data")} for event in events)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    run = subprocess.run([HEADRACE, "run", topology, "--input", path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    results = {}
    for line in map(json.loads, run.stdout.splitlines()):
        results.setdefault(line["stream"], []).append((line["time"], line["data"]))
    return results


def by_key(results, field):
    grouped = {}
    for time_ms, row in results:
        grouped.setdefault(row[field], []).append((time_ms, row))
    return grouped


def assert_same(deployment, topic, expected, field):
    """The topic holds exactly these rows with these times, in this order for each value of `field`."""
    assert expected, "the comparison would show nothing"
    try:
        records = deployment.records(topic, len(expected), timeout_s=90, linger_s=0.2)
    except AssertionError:
        # To show which are missing.
        records = deployment.all_records(topic)
    found = by_key(((record.timestamp()[1], json.loads(record.value())) for record in records), field)
    wanted = by_key(expected, field)
    assert found.keys() == wanted.keys()
    for key, rows in wanted.items():
        for number, (row, wanted_row) in enumerate(zip_longest(found[key], rows), 1):
            assert row == wanted_row, f"{topic}, row {number} of {len(rows)} for {key}: {row} is not {wanted_row}"
