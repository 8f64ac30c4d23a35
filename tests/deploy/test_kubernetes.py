"""Helm installs and upgrades the chart on a real control plane, under the restricted Pod Security Standard.

The pods' commands run as processes, on a real broker and a Redis Cluster with a password and TLS.
"""

import shutil

import pytest

from stack.kubernetes import control_plane
from stack.redis_groups import RedisCluster
from tests.deploy import rendered
from tests.deploy.kubelet import Kubelet
from tests.harness import ROOT, Deployment, eventually
from tests.redis_builds import make_tls

pytestmark = pytest.mark.soak

TOTALS = """
CREATE STREAM Tips (driver string, cents int);
@info(name='totals')
INSERT INTO Totals SELECT driver, sum(cents) AS cents FROM Tips GROUP BY driver;
"""
WITH_PEAKS = TOTALS + "@info(name='peaks') INSERT INTO Peaks SELECT driver, max(cents) AS n FROM Tips GROUP BY driver;"
DRIVERS = [f"d{number}" for number in range(12)]


@pytest.fixture(scope="module")
def api():
    with control_plane() as api:
        yield api


def restricted_namespace(api, name):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    return name


def helm(api, namespace, *arguments, values=None):
    return rendered.helm(*arguments, "--namespace", namespace, values=values, kubeconfig=api.kubeconfig)


def test_a_topology_is_installed_changed_and_rescaled_and_a_bad_change_stops_nothing(api, brokers, tmp_path):
    namespace, tls = restricted_namespace(api, "factory"), make_tls(tmp_path)
    secret = {"password": "hunter@2\n", "ca.crt": tls.certificate.read_text()}
    api.call("POST", f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": "redis"}, "stringData": secret})
    with (
        RedisCluster(replicas=False, password="hunter@2", tls=tls) as cluster,
        Deployment(brokers, cluster.url, tmp_path) as deployment,
        Kubelet(api, namespace, deployment) as kubelet,
    ):
        redis = {"url": f"rediss://{cluster.nodes[1].address},{cluster.nodes[2].address}"}
        redis |= {"auth": {"existingSecret": "redis"}, "ca": {"existingSecret": "redis"}}
        services = {"kafka": {"brokers": brokers, "topicPrefix": deployment.prefix}, "redis": redis}
        rounds = []

        def upgrade(**topology):
            values = services | {"topologies": {deployment.name: {"slots": 3, **topology}}}
            return helm(api, namespace, "upgrade", "--install", "plant", "helm", "--wait", values=values)

        def totals_go_on():
            rounds.append(len(rounds) + 1)
            for driver in DRIVERS:
                deployment.send("Tips", {"driver": driver, "cents": 1})
            rows = deployment.rows("Totals", len(rounds) * len(DRIVERS))
            assert sorted(tuple(row.values()) for row in rows) == sorted((d, n) for d in DRIVERS for n in rounds)

        def accepted(done):
            assert done.returncode == 0, done.stderr
            assert "PodSecurity" not in done.stderr

        def refused(change, words):
            before = kubelet.running()
            assert change().returncode != 0
            assert words in list(kubelet.processes.values())[-1].complaint()
            assert kubelet.running() == before

        def stop(sql):
            accepted(upgrade(sql=sql, replicas=0))
            eventually(lambda: not kubelet.running(), what="the workers to stop")

        accepted(upgrade(sql=TOTALS))
        first = kubelet.running()
        assert len(first) == 2
        totals_go_on()

        refused(lambda: upgrade(sql=TOTALS.replace("sum(", "summ(")), "summ")
        refused(lambda: upgrade(sql=TOTALS.replace("sum(", "max(")), "--reset totals")
        refused(lambda: upgrade(sql=TOTALS, slots=6), "headrace rescale")
        refused(lambda: upgrade(sql=TOTALS, slots=6, rescale=True), "is running")
        totals_go_on()

        accepted(upgrade(sql=WITH_PEAKS))
        assert [worker.wait() for worker in first.values()] == [0, 0]
        totals_go_on()
        assert len(deployment.rows("Peaks", len(DRIVERS))) == len(DRIVERS)

        refused(lambda: helm(api, namespace, "rollback", "plant", "1"), "--reset peaks")
        # Helm leaves the refused rollback pending, and takes no upgrade until another has ended it.
        second = kubelet.running()
        accepted(helm(api, namespace, "rollback", "plant", "--wait"))
        assert kubelet.running() == second
        accepted(upgrade(sql=TOTALS, reset=["peaks"]))
        totals_go_on()

        stop(TOTALS)
        accepted(upgrade(sql=TOTALS, slots=6, rescale=True))
        totals_go_on()
        assert [len(node.call("KEYS", "*:slot:?")) for node in cluster.nodes] == [2, 2, 2]

        accepted(helm(api, namespace, "uninstall", "plant"))
        eventually(lambda: not kubelet.running(), what="the workers to stop")


def test_the_api_server_takes_a_release_with_every_kind_of_credential(api):
    namespace = restricted_namespace(api, "secured")
    secret = {"existingSecret": "secret"}
    oauth = {"mechanism": "OAUTHBEARER", "oauth": {"tokenEndpointUrl": "https://login.example.com/token"}}
    values = {
        "kafka": {"ca": secret, "clientCertificate": secret, "sasl": secret | oauth, **secret},
        "redis": dict.fromkeys(("auth", "sentinelAuth", "ca", "clientCertificate"), secret) | secret,
        "console": secret,
        "monitoring": {"dashboards": {"enabled": True}},
        "topologies": {"t" * 57: {"sql": TOTALS}},
    }
    done = helm(api, namespace, "install", "plant", "helm", values=values)
    assert (done.returncode, "PodSecurity" in done.stderr) == (0, False), done.stderr
    eventually(lambda: len(api.call("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]) == 2, what="the pods")


def test_the_standard_refuses_the_pods_of_a_chart_that_is_less_strict(api, tmp_path):
    namespace, chart = restricted_namespace(api, "lax"), shutil.copytree(ROOT / "helm", tmp_path / "chart")
    template = chart / "templates/_pod.tpl"
    template.write_text(template.read_text().replace("Escalation: false", "Escalation: true"))
    done = helm(api, namespace, "install", "plant", str(chart), values={"topologies": {"t": {"sql": TOTALS}}})
    assert "would violate PodSecurity" in done.stderr

    def failures():
        status = api.call("GET", f"/apis/apps/v1/namespaces/{namespace}/deployments/plant-t")["status"]
        return [one["message"] for one in status.get("conditions", ()) if one["type"] == "ReplicaFailure"]

    eventually(lambda: any('violates PodSecurity "restricted' in text for text in failures()), what="a refused pod")
    assert api.call("GET", f"/api/v1/namespaces/{namespace}/pods")["items"] == []
