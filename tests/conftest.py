"""Real services for tests.

Each comes from the environment if its variable is set, else from a container if a Docker engine answers, else from
a native process. Tests share them, so a test uses names of its own and never flushes or stops one: for that, it
starts a private server from `stack`.
"""

import os
from contextlib import ExitStack, contextmanager

import hypothesis
import pytest

from stack.kafka import Kafka
from stack.postgres import Postgres
from stack.programs import MissingProgram
from stack.redis import Redis

SERVICE_FIXTURES = {"brokers", "redis_url", "postgres_url"}

# The same examples on every run and no deadline, on a developer's machine as in CI.
hypothesis.settings.load_profile("ci")


@contextmanager
def service(variable, server_class, address_attribute):
    if address := os.environ.get(variable):
        yield address
        return
    from stack import containers

    if containers.engine_answers():
        with getattr(containers, f"{server_class.name}_container")() as address:
            yield address
    else:
        with server_class() as server:
            yield getattr(server, address_attribute)


@pytest.fixture(scope="session")
def brokers():
    """HOST:PORT of a Kafka broker."""
    with service("TEST_BROKERS", Kafka, "address") as address:
        yield address


@pytest.fixture(scope="session")
def redis_url():
    with service("TEST_REDIS", Redis, "url") as url:
        yield url


@pytest.fixture(scope="session")
def postgres_url():
    """A SQLAlchemy URL."""
    with service("TEST_POSTGRES", Postgres, "url") as url:
        yield url


@pytest.fixture
def deployment(brokers, redis_url, tmp_path):
    """Topics and workers under a name of their own, on the shared broker and Redis."""
    from tests.harness import Deployment

    with Deployment(brokers, redis_url, tmp_path) as deployed:
        yield deployed


def pytest_sessionstart(session):
    """Under xdist, starts one broker for all test processes, which inherit its address."""
    if session.config.getoption("numprocesses", None) and not hasattr(session.config, "workerinput"):
        started = ExitStack()
        session.config.add_cleanup(started.close)
        try:
            os.environ["TEST_BROKERS"] = started.enter_context(service("TEST_BROKERS", Kafka, "address"))
        except MissingProgram:
            return  # Each test that needs the broker reports it.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVICE_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.services)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with skip_if_missing_outside_ci():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with skip_if_missing_outside_ci():
        return (yield)


@contextmanager
def skip_if_missing_outside_ci():
    try:
        yield
    except MissingProgram as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))
