"""Each command that takes `--redis`, on a cluster of three shards."""

import json

from stack.redis_groups import RedisCluster
from tests.deployment.tools import query, status, succeed
from tests.harness import Deployment, eventually, http

TIPS = """
CREATE STREAM Tips (driver string, cents int);
CREATE TABLE Sums (driver string, cents long);
CREATE UNIQUE INDEX sumOf ON TABLE Sums (driver);
@info(name='totals')
INSERT INTO Totals SELECT driver, sum(cents) AS cents FROM Tips GROUP BY driver;
UPDATE OR INSERT INTO Sums ON Sums.driver == driver SELECT driver, cents FROM Totals;
"""
SUMS = "select driver, cents from Sums order by driver"
DRIVERS = [f"d{number:02}" for number in range(20)]


def test_a_worker_the_console_query_status_rescale_and_reset_each_start_from_any_node(brokers, tmp_path):
    with (
        RedisCluster(replicas=False, settings={"cluster-node-timeout": "60000"}) as cluster,
        Deployment(brokers, cluster.url, tmp_path) as deployment,
    ):
        file, expected = deployment.topology(TIPS), [{"driver": driver, "cents": 7} for driver in DRIVERS]

        def slots_by_shard():
            return [len(node.call("KEYS", f"{deployment.name}:{{*}}:slot:*")) for node in cluster.nodes]

        for row in expected:
            deployment.send("Tips", row)
        worker = deployment.start_worker(file).wait_ready()
        deployment.redis_url = cluster.nodes[1].url
        eventually(lambda: query(deployment, file, SUMS) == expected, what="the sums")
        body = json.dumps({"query": SUMS}).encode()
        _, answer = http(f"{worker.url}/api/query", body, {"Content-Type": "application/json"})
        assert json.loads(answer)["rows"] == [[driver, 7] for driver in DRIVERS]
        assert worker.stop() == 0
        assert slots_by_shard() == [2, 2, 2]
        shards = sorted(slot["shard"] for slot in status(deployment, file)["slots"])
        assert shards == sorted(2 * [node.address for node in cluster.nodes])
        assert sorted(line.split()[-1] for line in succeed(deployment, "status", file).splitlines()[1:7]) == shards

        deployment.redis_url = cluster.nodes[2].url
        succeed(deployment, "rescale", file, "--partitions", 3)
        assert (slots_by_shard(), query(deployment, file, SUMS)) == ([1, 1, 1], expected)
        succeed(deployment, "reset", file, "--query", "Sums", "--yes")
        assert 0 < sum(slot["entries"] for slot in status(deployment, file)["slots"]) <= len(DRIVERS)
        succeed(deployment, "reset", file, "--yes")
        assert slots_by_shard() == [0, 0, 0]
