"""`POST /api/query`."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace.service.queries import MOST_ROWS
from stack.server import HOST
from tests.harness import eventually, http
from tests.service.served import app_for, running

PROGRAM = """
CREATE STREAM Counts (item long, units double);
CREATE TABLE Stock (item long, units double);
INSERT INTO Stock SELECT item, units FROM Counts;
"""
DOUBLING = """
from headrace.extend import function

@function("twice(value double) -> double")
def twice(value):
    return 2 * value
"""


def post(**request):
    return app_for([running()], PROGRAM).test_client().post("/api/query", **request)


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        ("select * from Stok", "did you mean `Stock`"),
        ("select from", "<query>:1:"),
        ("", "error:"),
        ("select * from Counts", "is a stream"),
        ("delete Stock on Stock.item == 1", "can only read"),
    ],
)
def test_a_mistaken_or_writing_statement_is_refused_with_its_cause(statement, told):
    answer = post(json={"query": statement})
    assert answer.status_code == 400
    assert told in answer.json["error"]


@pytest.mark.parametrize("body", ["[]", "{", '{"query": 1}', b'{"query": "\xff"}', '{"a":' * 5000], ids=range(5))
def test_a_body_of_another_shape_is_refused(body):
    assert post(data=body, content_type="application/json").status_code == 400


def test_a_form_on_another_site_cannot_post_a_query():
    assert post(data='{"query": "select * from Stock"}', content_type="text/plain").status_code == 415


def test_a_query_that_hangs_turns_the_next_away_and_ends_as_an_outage():
    with socket.create_server((HOST, 0)) as silent, ThreadPoolExecutor() as pool:
        address = f"{HOST}:{silent.getsockname()[1]}"
        app = app_for([running()], PROGRAM, redis_url=f"redis://:hunter22@{address}?socket_timeout=60")

        def ask():
            return app.test_client().post("/api/query", json={"query": "select * from Stock"})

        first = pool.submit(ask)
        connection, _ = silent.accept()
        assert ask().status_code == 429
        connection.close()
        silent.close()
        assert (first.result().status_code, ask().status_code) == (503, 503)
    assert address in first.result().json["error"]
    assert "hunter22" not in first.result().text


def test_a_worker_answers_from_all_slots_with_the_users_functions_and_cuts_a_long_result(deployment, tmp_path):
    (module := tmp_path / "doubling.py").write_text(DOUBLING)
    flags = ["--partitions", 2, "--import", module]
    worker = deployment.start_worker(deployment.topology(PROGRAM), *flags, env={"PRIVATE": "hunter22"}).wait_ready()

    def ask(statement):
        body = json.dumps({"query": statement}).encode()
        return json.loads(http(f"{worker.url}/api/query", body, {"Content-Type": "application/json"})[1])

    assert ask("select * from Stock") == {"columns": ["item", "units"], "rows": [], "truncated": False}
    for item in range(MOST_ROWS + 1):
        deployment.send("Counts", {"item": 2**60 + item, "units": 1.5}, flush=False)
    deployment.flush()
    eventually(lambda: ask("select count() as n from Stock").get("rows") == [[MOST_ROWS + 1]])
    everything = ask("select * from Stock")
    assert (len(everything["rows"]), everything["truncated"]) == (MOST_ROWS, True)
    assert ask(f"select item, twice(units) as units from Stock on item == {2**60 + 1}L") == {
        "columns": ["item", "units"],
        "rows": [[2**60 + 1, 3.0]],
        "truncated": False,
    }
    assert "hunter22" not in json.dumps(ask("select '${PRIVATE}' as a from Stock limit 1"))
