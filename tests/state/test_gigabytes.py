"""A slot of gigabytes is restored, rescaled and reset. SOAK_STATE_MB sets the size, and -rP shows figures."""

import os
import time
from contextlib import contextmanager, suppress

import pytest

from stack.redis import Redis
from tests.deployment.tools import keep_for_ever, status, wait_until_at
from tests.harness import Deployment, eventually
from tests.state.test_large_state import MB, START_MS

STATE_MB, NOTE_BYTES, CACHE_MB = int(os.environ.get("SOAK_STATE_MB", "2048")), 10_000, 64
# The window and `firstval` hold a note three times between them.
KEYS = STATE_MB * MB // (3 * NOTE_BYTES)
# Each key has a note and a timer. The note is padded here, so that the source topic stays small.
NOTES = f"""
@App:playback
CREATE SOURCE Notes WITH (type='kafka', lateness='0') (who string, n long);
@info(name='pairs') @purge(enable='true', interval='1 hour', idle.period='1 day')
PARTITION WITH (who OF Notes) BEGIN
    INSERT INTO #Padded SELECT n, lpad(who, {NOTE_BYTES}, '-') AS note FROM Notes;
    INSERT INTO #Pairs SELECT n, sum(n) AS total, count() AS rows, str:length(firstval(note)) AS size
    FROM #Padded WINDOW length(2);
    INSERT INTO Checked SELECT total - n AS first, size FROM #Pairs[rows == 2];
END;
"""


@contextmanager
def measured(step, server):
    """The block puts its process in the list, and has told it to end."""
    server.call("LATENCY", "RESET")
    started, processes = time.monotonic(), []
    yield processes
    # The resource usage of an ended child would include this process's memory at the fork.
    resident_mb = 0
    while processes[0].process.poll() is None:
        # An ending process has no figure.
        with suppress(TypeError):
            resident_mb = processes[0].peak_mb
        time.sleep(0.005)
    assert processes[0].process.returncode == 0, processes[0].log
    longest_ms = max((event[3] for event in server.call("LATENCY", "LATEST")), default=0)
    seconds = time.monotonic() - started
    print(f"{step}: {seconds:.0f} s, peak resident {resident_mb:.0f} MB, longest Redis command {longest_ms} ms")
    assert 0 < resident_mb < CACHE_MB + 250


@pytest.mark.soak
@pytest.mark.timeout(3600)
def test_a_slot_of_gigabytes_is_restored_rescaled_and_reset_in_bounded_memory(brokers, tmp_path):
    settings = {"latency-monitor-threshold": "1"}
    with Redis(settings=settings) as server, Deployment(brokers, server.url, tmp_path) as deployment:
        file, probes = deployment.topology(NOTES), range(0, KEYS, 997)
        place = ["--brokers", brokers, "--redis", server.url, "--name", deployment.name]
        place += ["--topic-prefix", deployment.prefix]

        def send(numbers, time_ms):
            for n in numbers:
                deployment.send("Notes", {"who": f"key-{n}", "n": n}, timestamp=time_ms + n, flush=n % 20_000 == 0)
            deployment.flush()

        def entries():
            return sum(slot["entries"] for slot in status(deployment, file)["slots"])

        keep_for_ever(deployment, "Checked")
        send(range(KEYS), START_MS)
        worker = deployment.start_worker(file, "--partitions", 1, "--cache-mb", CACHE_MB).wait_ready()
        eventually(lambda: worker.metric("headrace_events_in_total") == KEYS, 1800)
        eventually(lambda: not worker.metric("headrace_held_rows"), 1800)
        wait_until_at(deployment, file, worker, START_MS + KEYS - 1)
        print(f"fill: peak resident {(filling_mb := worker.peak_mb):.0f} MB")
        assert worker.stop() == 0
        stored_mb, stored_entries = server.call("INFO", "memory")["used_memory"] / MB, entries()
        print(f"Redis holds {stored_mb:.0f} MB in {stored_entries} entries")
        assert stored_mb > STATE_MB

        server.call("FLUSHALL", "ASYNC")
        with measured("restore", server) as processes:
            processes.append(deployment.start_worker(file, "--cache-mb", CACHE_MB).wait_ready(1800))
            processes[0].process.terminate()
        assert entries() == stored_entries

        freed_before = server.call("INFO", "memory")["lazyfreed_objects"]
        with measured("rescale", server) as processes:
            processes.append(deployment.launch(["rescale", file, "--partitions", 2, *place], 0))
        send(probes, START_MS + KEYS)
        worker = deployment.start_worker(file)
        found = deployment.rows("Checked", len(probes))
        assert sorted(tuple(row.values()) for row in found) == [(n, NOTE_BYTES) for n in probes]
        assert worker.stop() == 0

        with measured("reset", server) as processes:
            processes.append(deployment.launch(["reset", file, "--yes", *place], 0))
        assert server.call("DBSIZE") == 0
        # The old slot and the two new ones were freed in the background, and not while every client waited.
        eventually(lambda: server.call("INFO", "memory")["lazyfreed_objects"] >= freed_before + 3)
        assert filling_mb < CACHE_MB + 200
