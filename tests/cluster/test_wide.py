"""Many slots on one broker."""

import json
from collections import defaultdict
from itertools import accumulate
from random import Random

import pytest

from tests.harness import eventually

TOTALS = """
    CREATE STREAM Payments (account string, cents long);
    INSERT INTO Totals SELECT account, sum(cents) AS cents FROM Payments GROUP BY account;
"""
SLOTS, EVENTS, START_MS = 128, 40_000, 1_700_000_000_000


@pytest.mark.soak
def test_128_slots_give_every_total_once_and_in_order_while_a_worker_is_killed(deployment):
    random, paid = Random(1), defaultdict(list)
    deployment.create_topic("Payments", SLOTS)

    def send(numbers):
        with deployment.transaction():
            for number in numbers:
                data = {"account": f"account-{random.randrange(1000)}", "cents": random.randrange(10_000)}
                paid[data["account"]].append(data["cents"])
                deployment.send("Payments", data, partition=number % SLOTS, timestamp=START_MS + number, flush=False)

    file = deployment.topology(TOTALS)
    workers = [deployment.start_worker(file, "--partitions", SLOTS).wait_ready(180) for _ in range(2)]
    eventually(lambda: [worker.metric("headrace_slot_owned") for worker in workers] == [SLOTS / 2] * 2, 180)
    send(range(EVENTS // 2))
    eventually(lambda: workers[0].metric("headrace_events_in_total"), 180)
    workers[0].kill()
    send(range(EVENTS // 2, EVENTS))

    found = defaultdict(list)
    for record in deployment.records("Totals", EVENTS, timeout_s=180, linger_s=2):
        row = json.loads(record.value())
        found[row["account"]].append(row["cents"])
    assert found == {account: list(accumulate(cents)) for account, cents in paid.items()}
    topics = deployment.admin.list_topics(timeout=30).topics
    own = [len(one.partitions) for name, one in topics.items() if name.startswith(deployment.prefix + deployment.name)]
    assert sum(own) == 2 * SLOTS + 4
    eventually(lambda: workers[1].metric("headrace_lag_records") == 0)
