"""Runs the admin commands against a deployment."""

import json

from redis import Redis

from headrace.state.records import space_of
from tests.cli.commands import headrace
from tests.harness import eventually


def keep_for_ever(deployment, *topics, partitions=1):
    for topic in topics:
        deployment.create_topic(topic, partitions)


def admin(deployment, command, file, *arguments):
    cluster = ["--brokers", deployment.brokers, "--topic-prefix", deployment.prefix] if command != "query" else []
    return headrace(command, file, *arguments, "--redis", deployment.redis_url, "--name", deployment.name, *cluster)


def succeed(deployment, command, file, *arguments):
    """The command's standard output."""
    outcome = admin(deployment, command, file, *arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


def refusal(deployment, command, file, *arguments):
    outcome = admin(deployment, command, file, *arguments)
    assert (outcome.status, outcome.out) == (1, ""), outcome
    return outcome.err


def query(deployment, file, statement):
    return [json.loads(line) for line in succeed(deployment, "query", file, statement).splitlines()]


def status(deployment, file):
    return json.loads(succeed(deployment, "status", file, "--json"))


def wait_until_at(deployment, file, worker, time_ms):
    """Until every stage in every slot has committed this event time."""

    def arrived():
        assert worker.process.poll() is None, worker.log
        return all((slot["event_time_ms"] or 0) >= time_ms for slot in status(deployment, file)["slots"])

    worker.wait_ready()
    eventually(arrived, what=f"event time {time_ms}")


def hashes(deployment):
    """All that Redis holds of the app."""
    with Redis.from_url(deployment.redis_url) as redis:
        return {name.decode(): redis.hgetall(name) for name in redis.scan_iter(f"{deployment.name}:*", _type="hash")}


def stored_owners(deployment):
    """The names of the queries, tables and so on that have entries in Redis."""
    keys = (key for records in hashes(deployment).values() for key in records if key.startswith(b"\x92"))
    return {space_of(key).rpartition("@")[0] for key in keys}


def lose_redis(deployment):
    with Redis.from_url(deployment.redis_url) as redis:
        redis.delete(*hashes(deployment))


def own_topics(deployment):
    """Without the prefix and the app's name."""
    start = f"{deployment.prefix}{deployment.name}."
    return {
        name.removeprefix(start) for name in deployment.admin.list_topics(timeout=30).topics if name.startswith(start)
    }
