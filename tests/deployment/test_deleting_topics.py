"""The controller confirms a deletion before the brokers have heard of it."""

from contextlib import closing

import pytest

from headrace.connectors.kafka import admin_log
from headrace.connectors.kafka.config import Connection
from headrace.errors import Outage
from tests.deployment.tools import own_topics
from tests.harness import eventually


class LaggingLog(admin_log.AdminLog):
    """Gives `stale_answers` before it asks the broker again."""

    def __init__(self, deployment):
        super().__init__(Connection(deployment.brokers), deployment.name, "admin")
        self.stale_answers = iter(())

    def _describe(self, names):
        return next(self.stale_answers, None) or super()._describe(names)


@pytest.fixture
def log(deployment):
    with closing(LaggingLog(deployment)) as log:
        yield log


@pytest.fixture
def plans(deployment):
    deployment.create_topic(f"{deployment.name}.plans")
    return f"{deployment.prefix}{deployment.name}.plans"


def test_deleting_ends_only_when_the_broker_no_longer_shows_the_topic(deployment, log, plans):
    log.stale_answers = iter([log._describe([plans])] * 4)
    log.delete_topics([plans, f"{plans}-that-never-was"])
    assert list(log.stale_answers) == []
    assert own_topics(deployment) == set()


def test_a_topic_that_a_new_worker_makes_again_is_not_waited_for(deployment, log, plans):
    def answers(old):
        yield old
        eventually(lambda: not own_topics(deployment), what="the deletion")
        deployment.create_topic(f"{deployment.name}.plans")

    log.stale_answers = answers(log._describe([plans]))
    log.delete_topics([plans])
    assert own_topics(deployment) == {"plans"}


def test_a_broker_that_goes_on_showing_the_topic_is_an_outage(log, plans, monkeypatch):
    monkeypatch.setattr(admin_log, "_FORGET_TIMEOUT_S", 0)
    log.stale_answers = iter([log._describe([plans])] * 4)
    with pytest.raises(Outage, match=f"still shows {plans}"):
        log.delete_topics([plans])
