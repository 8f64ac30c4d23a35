"""Logins, mapped one to one or watched for three failures running."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from random import Random
from typing import Final

from fastavro import parse_schema, schemaless_writer

from bench.workload import PARTITIONS, START_MS, TOPOLOGIES, Data, Event, Result, Workload

_FAILURE_SHARE: Final = 0.3
_AVRO_SCHEMA: Final = (TOPOLOGIES / "login.avsc").read_text()
_PARSED_SCHEMA: Final = parse_schema(json.loads(_AVRO_SCHEMA))


def logins(count: int, users: int = 10_000, *, keyed: bool = True, roll_call: bool = False) -> Iterator[Event]:
    """Users are drawn uniformly. With `roll_call`, each first logs in once, so that all of them have state.

    Unkeyed, a user still keeps to one partition, as behind a sticky load balancer. The peers' repartitioning keeps no
    order between partitions, so otherwise their alerts would differ from run to run.
    """
    random = Random(1).random
    for index in range(count):
        user = index if roll_call and index < users else int(random() * users)
        name = f"user-{user}"
        data = {"userID": name, "succeeded": random() >= _FAILURE_SHARE}
        yield "Logins", START_MS + index, name if keyed else user % PARTITIONS, data


def alerts(events: Iterable[Event]) -> Iterator[Result]:
    running: dict[str, int] = {}
    for _, time_ms, _, login in events:
        user = login["userID"]
        running[user] = failures = 0 if login["succeeded"] else running.get(user, 0) + 1
        if failures >= 3:
            yield user, time_ms, {"userID": user, "failures": 3}


def outcomes(events: Iterable[Event]) -> Iterator[Result]:
    for _, time_ms, _, login in events:
        user = login["userID"]
        yield user, time_ms, {"userID": user, "outcome": "accepted" if login["succeeded"] else "refused"}


def refusals(events: Iterable[Event], length: int) -> Iterator[Result]:
    windows: dict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=length))
    failures: dict[str, int] = defaultdict(int)
    for _, time_ms, _, login in events:
        user, failed = login["userID"], not login["succeeded"]
        window = windows[user]
        failures[user] += failed - (len(window) == length and window[0])
        window.append(failed)
        if failures[user] % 20 == 0:
            yield user, time_ms, {"userID": user, "failures": failures[user]}


def _avro(data: Data) -> bytes:
    buffer = BytesIO()
    schemaless_writer(buffer, _PARSED_SCHEMA, data)
    return buffer.getvalue()


def _protobuf(data: Data) -> bytes:
    """The user is short text in field 1. Field 2 is left out when false."""
    user: bytes = data["userID"].encode()
    return b"\x0a%c%b%b" % (len(user), user, b"\x10\x01" if data["succeeded"] else b"")


KEYED: Final = Workload(
    "logins", "Login alert, keyed", TOPOLOGIES / "logins.sql", ("Logins",), logins, alerts, 3_000_000, 300_000
)
MAP: Final = replace(
    KEYED, name="map", title="Map every event", topology=TOPOLOGIES / "map.sql", oracle=outcomes, events=1_920_000
)
UNKEYED: Final = replace(
    KEYED,
    name="unkeyed",
    title="Login alert, unkeyed",
    topology=TOPOLOGIES / "unkeyed.sql",
    generate=partial(logins, keyed=False),
    events=1_440_000,
    short_events=120_000,
    repartitions=True,
)
AVRO: Final = replace(
    KEYED,
    name="avro",
    title="Login alert, Avro input",
    topology=TOPOLOGIES / "avro.sql",
    events=2_400_000,
    short_events=240_000,
    encode=_avro,
    variables={"SCHEMA": _AVRO_SCHEMA},
)
PROTOBUF: Final = replace(
    AVRO,
    name="protobuf",
    title="Login alert, Protobuf input",
    topology=TOPOLOGIES / "protobuf.sql",
    short_events=0,
    encode=_protobuf,
    variables={"SCHEMA": (TOPOLOGIES / "login.proto").read_text()},
)


def with_users(users: int, timed_events: int) -> Workload:
    return replace(
        KEYED,
        name=f"users-{users}",
        generate=partial(logins, users=users, roll_call=True),
        events=users + timed_events,
        warm_events=users,
    )


def with_window(length: int, timed_events: int) -> Workload:
    users = 100
    return replace(
        KEYED,
        name=f"window-{length}",
        topology=TOPOLOGIES / "window.sql",
        generate=partial(logins, users=users),
        oracle=partial(refusals, length=length),
        events=users * length + timed_events,
        warm_events=users * length,
        variables={"LENGTH": str(length)},
    )
