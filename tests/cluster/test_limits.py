"""Results that Kafka would refuse or delete, and a loop that does not come round."""

import json
import time

import pytest

from tests.harness import eventually

DOUBLED = "CREATE STREAM Notes (text string); INSERT INTO Copies SELECT str:concat(text, text) AS text FROM Notes;"
COPIED = "CREATE STREAM Notes (text string); INSERT INTO Copies SELECT text FROM Notes;"
STUCK = "CREATE STREAM Notes (text string); INSERT INTO Copies SELECT awaitFile(text) AS text FROM Notes;"
PATIENCE_S = 4
FUNCTIONS = f"""
import os, time
from headrace.extend import function
from headrace.service import health

health.STALLED_AFTER_MS = {PATIENCE_S * 1000}

@function("awaitFile(path string) -> string")
def await_file(path):
    while not os.path.exists(path):
        time.sleep(0.05)
    return "found"
"""


def test_a_result_over_its_topics_limit_is_dead_lettered_and_those_just_under_it_go_out_whole(deployment):
    deployment.create_topic("Copies", 1, {"max.message.bytes": "10000"})
    sizes = range(4900, 5010)
    for size in sizes:
        deployment.send("Notes", {"text": "x" * size}, flush=False)
    deployment.send("Notes", {"text": "end"})
    worker = deployment.start_worker(deployment.topology(DOUBLED), "--partitions", 1).wait_ready()
    eventually(lambda: worker.metric("headrace_events_in_total") == len(sizes) + 1)

    *copies, last = (json.loads(record.value())["text"] for record in deployment.all_records("Copies"))
    letters = deployment.all_records(deployment.dead_letters)
    assert last == "endend" and copies and letters
    assert {dict(letter.headers())["cause"] for letter in letters} == {b"too-large"}
    refused = [2 * json.loads(letter.value())["text"] for letter in letters]
    assert copies + refused == ["xx" * size for size in sizes]


def test_results_that_the_broker_would_refuse_are_dead_lettered(deployment):
    hour_ms, now_ms = 3_600_000, int(time.time() * 1000)
    limits = {"message.timestamp.before.max.ms": str(hour_ms), "message.timestamp.after.max.ms": "120000"}
    deployment.create_topic("Copies", 1, {"cleanup.policy": "compact", **limits})
    for text, time_ms in [("old", now_ms - 2 * hour_ms), (None, now_ms), ("ahead", now_ms + 500_000), ("fine", now_ms)]:
        deployment.send("Notes", {"text": text}, timestamp=time_ms)
    keyed = "CREATE SINK Copies WITH (type='kafka', key='text') (text string);"
    deployment.start_worker(deployment.topology(keyed + COPIED), "--partitions", 1)

    assert deployment.rows("Copies", 1, linger_s=0) == [{"text": "fine"}]
    letters = deployment.records(deployment.dead_letters, 3, linger_s=0)
    assert [dict(letter.headers())["cause"] for letter in letters] == [b"unwritable"] * 3


def test_a_result_that_its_topics_retention_would_delete_is_dead_lettered(deployment):
    deployment.create_topic("Copies", 1, {"retention.ms": "86400000"})
    for text, age_days in ("old", 2), ("new", 0):
        deployment.send("Notes", {"text": text}, timestamp=int(time.time() - age_days * 86_400) * 1000)
    deployment.start_worker(deployment.topology(COPIED), "--partitions", 1)
    assert deployment.rows("Copies", 1, linger_s=0) == [{"text": "new"}]
    [letter] = deployment.records(deployment.dead_letters, 1, linger_s=0)
    assert json.loads(letter.value()) == {"text": "old"}
    assert b"older than the retention.ms" in dict(letter.headers())["error"]


@pytest.mark.soak
def test_a_stuck_loop_fails_healthz_and_a_quiet_topic_does_not(deployment):
    (functions := deployment.folder / "functions.py").write_text(FUNCTIONS)
    worker = deployment.start_worker(deployment.topology(STUCK), "--import", functions, "--partitions", 1).wait_ready()
    time.sleep(PATIENCE_S + 1)
    eventually(lambda: worker.get("/healthz") == (200, "ok\n"))

    release = deployment.folder / "release"
    deployment.send("Notes", {"text": str(release)})
    eventually(lambda: "the processing loop last turned" in worker.get("/healthz")[1])
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz")] == [503, 503]

    release.touch()
    assert deployment.rows("Copies", 1) == [{"text": "found"}]
    eventually(lambda: worker.get("/healthz")[0] == 200)
