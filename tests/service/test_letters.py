"""`/api/dead-letters`, over a topic in memory."""

import re

import pytest

from tests.service.served import LETTERS, add_letter, app_for, running

HOUR_MS = 3_600_000


@pytest.fixture
def app():
    """A letter an hour. Every hundredth failed in a query."""
    app = app_for([running()])
    for number in range(1000):
        notes = {"cause": "query", "query": "tally"} if number % 100 == 0 else {}
        add_letter(app, f"Record {number}.", (number + 1) * HOUR_MS, **notes)
    return app


def all_pages(app, **parameters):
    client, numbers = app.test_client(), []
    answer = client.get("/api/dead-letters", query_string=parameters)
    while True:
        numbers += [letter["letter"] for letter in answer.json]
        if "Link" not in answer.headers:
            return numbers
        answer = client.get("/api/dead-letters" + re.fullmatch('<(.*)>; rel="next"', answer.headers["Link"])[1])


@pytest.mark.parametrize(
    ("parameters", "numbers"),
    [
        ({}, range(1000)),
        ({"cause": "query", "limit": 3}, range(0, 1000, 100)),
        ({"node": "tally", "before": 300}, [0, 100, 200]),
        ({"text": "RECORD 17."}, [17]),
        ({"text": "é&\r\n", "limit": 1}, []),
        ({"since_ms": 11 * HOUR_MS, "until_ms": 13 * HOUR_MS}, [10, 11, 12]),
        ({"since_ms": 10**30}, []),
    ],
)
def test_the_pages_hold_each_wanted_letter_once_and_newest_first(app, parameters, numbers):
    assert all_pages(app, **parameters) == list(reversed(numbers))


@pytest.mark.parametrize("parameters", [{"limit": 0}, {"before": "x"}, {"casue": "query"}])
def test_a_mistaken_parameter_is_refused_with_the_right_ones(app, parameters):
    answer = app.test_client().get("/api/dead-letters", query_string=parameters)
    assert answer.status_code == 400
    assert "since_ms" in answer.json["error"]


def test_the_counts_follow_new_letters_and_retention(app):
    def counts():
        return app.test_client().get("/api/dead-letters/counts").json

    assert counts()["nodes"] == {"Clicks": 990, "tally": 10}
    add_letter(app, "one more", cause="late")
    app.broker.partition((LETTERS, 0)).delete_before(900)
    assert counts()["causes"] == {"query": 1, "invalid-json": 99, "late": 1}
    assert (counts()["newest"], counts()["is_partial"]) == (1000, False)


def test_an_app_with_no_topic_yet_has_no_letters():
    client = app_for([running()]).test_client()
    assert (client.get("/api/dead-letters").json, client.get("/api/dead-letters/counts").json["count"]) == ([], 0)
