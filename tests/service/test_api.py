import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from headrace.runtime.status import Histogram, InputStatus, SlotStatus
from headrace.service.health import now_ms
from stack.programs import find
from tests.service.served import PROGRAM, app_for, running

PRIVATE = ["/", "/console/main.js", "/api/status", "/api/topology", "/api/dead-letters", "/api/query", "/no-such-page"]
PRIVATE += ["/api/figures", "/api/samples/n0", "/api/dead-letters/counts"]
OPEN = ["/metrics", "/healthz", "/readyz"]


def client_for(*statuses, **options):
    return app_for(list(statuses or [running()]), **options).test_client()


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def slot(number, lag, **changes):
    inputs = tuple(InputStatus("Clicks", number + 3 * i, "Clicks", lag, False, i == 0) for i in range(2))
    return SlotStatus(number, inputs=inputs, **changes)


def test_the_metrics_of_several_processes_are_added_up():
    first = running(events_in={"Clicks": 5}, dead_letters={"query": 1}, slots=(slot(0, 10),))
    second = running(events_in={"Clicks": 7}, dead_letters={"query": 2, "late": 4}, slots=(slot(2, 1),))
    got = samples(client_for(first, second))
    assert got["headrace_events_in_total", "Clicks"] == 12
    assert got["headrace_dead_letters_total",] == 7
    assert got["headrace_dead_letter_causes_total", "query"] == 3
    assert got["headrace_lag_records",] == 22
    assert got["headrace_input_lag_records", "0", "Clicks"] == 20
    assert got["headrace_inputs_holding_time", "0", "Clicks"] == 1
    assert [got["headrace_slot_owned", number] for number in "012"] == [1, 0, 1]
    assert got["headrace_processes", "running"] == 2


def test_counters_are_there_as_zero_before_the_first_event():
    got = samples(client_for())
    assert got["headrace_events_in_total", "Clicks"] == 0
    assert got["headrace_events_out_total", "Counts"] == 0
    assert got["headrace_query_rows_out_total", "tally"] == 0
    assert got["headrace_dead_letter_causes_total", "invalid-json"] == 0
    assert got["headrace_late_events_total",] == 0


def test_histogram_buckets_are_cumulative_and_include_their_bound():
    latencies = [Histogram().plus(0.01).plus(0.011), Histogram().plus(100)]
    got = samples(client_for(*(running(commit_latency=latency) for latency in latencies)))
    buckets = [got["headrace_commit_latency_seconds_bucket", le] for le in ("0.005", "0.01", "0.025", "60.0", "+Inf")]
    assert buckets == [0, 1, 2, 2, 3]
    assert got["headrace_commit_latency_seconds_sum",] == pytest.approx(100.021)


def test_delay_and_restore_progress_are_by_slot():
    restoring = SlotStatus(1, restoring=True, restored_records=25, restore_total_records=100)
    got = samples(client_for(running(slots=(slot(0, 0, event_time_ms=now_ms() - 600_000), restoring))))
    assert 600 <= got["headrace_event_time_delay_seconds", "0"] < 660
    assert ("headrace_event_time_delay_seconds", "1") not in got
    assert [got["headrace_restore_progress_ratio", number] for number in "01"] == [1, 0.25]


def test_promtool_finds_no_fault_even_with_an_odd_name():
    text = client_for(running(query_rows_in={'a "b"\n\\': 1}, slots=(slot(0, 1),))).get("/metrics").text
    checked = subprocess.run([find("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize(
    ("changes", "health", "readiness"),
    [
        ({}, 200, 200),
        ({"phase": "starting", "ready": False, "heartbeat_ms": 0}, 503, 503),
        ({"phase": "restoring", "ready": False}, 200, 503),
        ({"phase": "paused", "ready": False, "problem": "can't reach redis.internal"}, 200, 503),
        ({"heartbeat_ms": 1}, 503, 503),
    ],
)
def test_a_probe_fails_when_any_process_fails_it(changes, health, readiness):
    client = client_for(running(), running(**changes))
    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (health, readiness)
    assert "redis.internal" not in client.get("/readyz").text


def test_status_names_every_owner_and_gives_figures_for_local_slots():
    status = client_for(running(slots=(slot(0, 4, state_entries=9),), owners={0: "gone", 1: "w2"})).get("/api/status")
    slots = status.json["slots"]
    assert [(each["owner"], each["local"]) for each in slots] == [("w1", True), ("w2", False), (None, False)]
    assert slots[0]["state_entries"] == 9


def test_the_topology_shows_no_variable():
    program = "@App:description('uses ${KEY}')" + PROGRAM.replace("FROM Clicks", "FROM Clicks[page != '${KEY}']")
    answer = client_for(program=program, environment={"KEY": "hunter22"}).get("/api/topology")
    assert [vertex["name"] for vertex in answer.json["vertices"]] == ["Clicks", "tally", "Counts"]
    assert "hunter22" not in answer.text


@pytest.mark.parametrize("token", [None, "", " \n"])
def test_off_loopback_with_no_token_only_metrics_and_probes_answer(token):
    client = client_for(address="0.0.0.0", token=token)
    assert {client.get(path, headers={"Authorization": "Bearer "}).status_code for path in PRIVATE} == {403}
    assert {client.get(path).status_code for path in OPEN} == {200}
    assert "HEADRACE_HTTP_TOKEN" in client.get("/").json["error"]


@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.1"])
@pytest.mark.parametrize("given", [{}, {"headers": {"Authorization": "Bearer sésame"}}, {"auth": ("s3same", "")}])
def test_a_token_once_set_is_asked_for(address, given):
    client = client_for(address=address, token="s3same")
    assert {client.get(path, **given).status_code for path in PRIVATE} == {401}
    assert {client.get(path, **given).status_code for path in OPEN} == {200}
    assert client.get("/").headers["WWW-Authenticate"].startswith("Basic ")


@pytest.mark.parametrize("given", [{"headers": {"Authorization": "bearer a+b=c="}}, {"auth": ("anyone", "a+b=c=")}])
def test_the_token_may_be_a_bearer_or_a_password_and_its_file_may_end_in_a_newline(given):
    assert client_for(address="0.0.0.0", token="a+b=c=\n").get("/api/status", **given).status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:80", 200), ("127.0.0.1:8080", 200), ("[::1]:8080", 200), ("127.0.0.1.example.com", 403)],
)
def test_on_loopback_with_no_token_only_loopback_names_are_answered(host, status):
    assert client_for().get("/api/status", headers={"Host": host}).status_code == status
