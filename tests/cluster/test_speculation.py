"""A keyed backlog on real Kafka, whose slots run before the others have read as far."""

import json
import time
from collections import Counter

import pytest

from headrace.runtime.dataflow.hashing import slot_of

TOTALS = """
    CREATE SOURCE Payments WITH (type = 'kafka', key = 'who') (who string, cents long);
    INSERT INTO Totals SELECT who, cents, sum(cents) AS total FROM Payments GROUP BY who HAVING cents % 101 == 0;
"""
SLOTS, EVENTS = 3, 400_000
NAMES = [f"payer {number}" for number in range(7)]
# Its payer belongs in another partition than the first.
NULL_AT = next(at for at in range(300_000, EVENTS) if slot_of(NAMES[at % len(NAMES)], SLOTS))


@pytest.mark.parametrize("has_null_key", [False, True])
def test_each_total_is_that_of_the_payments_before_it(deployment, has_null_key):
    deployment.create_topic("Payments", SLOTS)
    deployment.create_topic("Totals")
    start_ms, totals, expected = int(time.time() * 1000) - EVENTS, Counter(), []
    for cents in range(EVENTS):
        who = NAMES[cents % len(NAMES)]
        is_stray = has_null_key and cents == NULL_AT
        # The first partition's records are longer, so it is read last.
        partition = 0 if is_stray else slot_of(who, SLOTS)
        value = json.dumps({"who": who, "cents": cents, "note": "x" * 100 * (partition == 0)}).encode()
        key = None if is_stray else who
        deployment.producer.produce(f"{deployment.prefix}Payments", value, key, partition, timestamp=start_ms + cents)
        if cents % 50_000 == 0:
            deployment.flush()
        totals[who] += cents
        expected += [{"who": who, "cents": cents, "total": totals[who]}] * (cents % 101 == 0)
    deployment.flush()

    worker = deployment.start_worker(deployment.topology(TOTALS), "--partitions", SLOTS)

    assert sorted(deployment.rows("Totals", len(expected)), key=lambda row: row["cents"]) == expected
    assert worker.metric("headrace_late_events_total") == 0
