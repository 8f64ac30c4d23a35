"""A coordinator that has lost an offset, or has half loaded its groups, tells an old marker. No row may repeat."""

from copy import deepcopy

import pytest

from tests.simulation.cluster import APP, TRANSACTION_TIMEOUT_MS, Cluster
from tests.simulation.test_lagging_ends import COUNTS, count_again


@pytest.mark.parametrize("aborted_records", [0, 300])
@pytest.mark.parametrize("redis", ["as old as the marker", "up to date", "empty"])
def test_the_changelog_outranks_the_marker(redis, aborted_records):
    cluster = Cluster(COUNTS, slots=1)
    cluster.broker.create("A", 1)
    worker = cluster.add_worker()
    count_again(cluster, 2)
    cluster.run(1000)
    offsets, hashes = dict(cluster.broker.group.offsets), deepcopy(cluster.hashes.hashes)
    count_again(cluster, 2)
    worker.kill()
    transaction = worker.log._open()
    for _ in range(aborted_records):
        cluster.broker.partition((f"{APP}.changelog", 0)).append(b"key", b"value", cluster.now_ms, None, transaction)
    cluster.run(TRANSACTION_TIMEOUT_MS + 200)

    cluster.broker.group.offsets = offsets
    if redis != "up to date":
        cluster.hashes.hashes.clear()
        cluster.hashes.hashes.update(hashes if redis == "as old as the marker" else {})
    cluster.fetch_size = lambda partition, at_most: 1
    cluster.add_worker()
    count_again(cluster, 1)
    cluster.run(1000)

    assert [row["n"] for row in cluster.rows("Out")] == [1, 2, 3, 4, 5]
