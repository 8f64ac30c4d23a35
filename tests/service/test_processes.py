"""`headrace worker --processes N`, and what only a real worker's endpoint can show."""

import json
import os
import signal
import socket
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stack.server import HOST, free_port
from tests.harness import eventually
from tests.service.served import PROGRAM

PAGES = [f"page-{number}" for number in range(40)]


def click_every_page(deployment):
    for page in PAGES:
        deployment.send("Clicks", {"page": page}, key=page, flush=False)
    deployment.flush()


def start_pair(deployment):
    """The command, once each of its two processes runs a slot, and their process ids."""
    deployment.create_topic("Clicks", 2)
    flags = ["--processes", 2, "--partitions", 2, "--session-timeout", 6]
    worker = deployment.start_worker(deployment.topology(PROGRAM), *flags).wait_ready()

    def owners():
        slots = json.loads(worker.get("/api/status")[1])["slots"]
        names = {slot["owner"] for slot in slots if slot["local"] and not slot["restoring"]}
        return len(names) == 2 and names

    return worker, [int(name.split("-")[-2]) for name in eventually(owners, what="a slot for each process")]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def series(worker):
    families = text_string_to_metric_families(worker.get("/metrics")[1])
    return {(sample.name, *sample.labels.values()) for family in families for sample in family.samples}


def counts(deployment, total):
    return sorted((row["page"], row["n"]) for row in deployment.rows("Counts", total))


def test_counters_add_up_over_processes_and_sigterm_ends_them_all(deployment):
    worker, pids = start_pair(deployment)
    click_every_page(deployment)
    eventually(lambda: worker.metric("headrace_events_out_total") >= len(PAGES))
    eventually(lambda: worker.metric("headrace_events_in_total") >= len(PAGES))
    assert worker.metric("headrace_events_in_total", stream="Clicks") == len(PAGES)
    assert worker.metric("headrace_events_out_total", stream="Counts") == len(PAGES)
    assert [worker.metric("headrace_slot_owned", slot=slot) for slot in "01"] == [1, 1]
    assert all(worker.metric("process_cpu_seconds_total", process=number) > 0 for number in "01")

    for number in range(20):
        deployment.send("Clicks", f"junk {number}".encode(), key=f"k{number}")
    eventually(lambda: worker.metric("headrace_dead_letters_total") == 20)
    values = {value for _, *labels in series(worker) for value in labels}
    assert [value for value in values if "page-" in value or "junk" in value] == []
    assert worker.stop() == 0
    assert not any(map(is_running, pids))


@pytest.mark.soak
def test_a_killed_process_ends_the_command_and_a_restart_loses_nothing(deployment):
    worker, (killed, other) = start_pair(deployment)
    click_every_page(deployment)
    os.kill(killed, signal.SIGKILL)
    assert worker.wait() == 1
    assert f"error: worker process {killed} was killed by SIGKILL" in worker.log
    assert not is_running(other)

    click_every_page(deployment)
    start_pair(deployment)
    assert counts(deployment, 2 * len(PAGES)) == sorted((page, n) for page in PAGES for n in (1, 2))


def test_no_process_outlives_a_killed_parent(deployment):
    worker, pids = start_pair(deployment)
    worker.kill()
    eventually(lambda: not any(map(is_running, pids)), what="the orphans to end")


def test_a_fault_that_every_process_meets_is_told_once(deployment):
    nowhere = f"{HOST}:{free_port()}"
    worker = deployment.start_worker(deployment.topology(PROGRAM), "--processes", 3, "--redis", f"redis://{nowhere}")
    assert worker.wait() == 1
    (error,) = [line for line in worker.log.splitlines() if line.startswith("error:")]
    assert nowhere in error
    assert "Traceback" not in worker.log


def test_a_port_that_is_taken_is_named_with_the_cure(deployment):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        worker = deployment.start_worker(deployment.topology(PROGRAM), "--http-port", port)
        assert worker.wait() == 1
    assert f"can't listen on {HOST}:{port}" in worker.log
    assert "--http-port 0" in worker.log


@pytest.mark.parametrize(("host", "status"), [("127.0.0.1", 200), ("0.0.0.0", 403)])
def test_with_no_token_the_console_is_served_on_loopback_alone(deployment, host, status):
    worker = deployment.start_worker(deployment.topology(PROGRAM), "--partitions", 1, "--http-host", host).wait_ready()
    assert [worker.get(path)[0] for path in ("/metrics", "/", "/api/status")] == [200, status, status]
