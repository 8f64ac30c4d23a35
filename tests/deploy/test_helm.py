import json

import pytest
import yaml

from stack.server import free_port
from tests.deploy import rendered
from tests.harness import ROOT

EXAMPLES = sorted(ROOT.glob("helm/examples/*.yaml"))
MINIMAL = yaml.safe_load((ROOT / "helm/examples/minimal.yaml").read_text())
SQL = MINIMAL["topologies"]["heat"]["sql"]


@pytest.fixture(scope="module")
def production():
    logins = "topologies.logins.sql=topologies/logins/topology.sql"
    return rendered.chart("--values", "helm/examples/production.yaml", "--set-file", logins)


def pod(resources, name):
    return resources["Deployment", f"plant-{name}"]["spec"]["template"]


def variables(template):
    (container,) = template["spec"]["containers"]
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


@pytest.mark.parametrize("example", [None, *EXAMPLES])
def test_lint_passes(example):
    done = rendered.helm("lint", "--strict", "helm", values=example and yaml.safe_load(example.read_text()))
    assert done.returncode == 0, done.stdout


def test_by_default_no_resource_needs_an_operator():
    kinds = [kind for kind, _ in rendered.chart(values=MINIMAL)]
    assert sorted(kinds) == ["ConfigMap", "Deployment", "PodDisruptionBudget", "Service"]


def test_pods_are_hardened_probed_and_bounded(production):
    spec = pod(production, "rooms")["spec"]
    (container,) = spec["containers"]
    assert spec["securityContext"]["runAsNonRoot"] is True
    assert f"{spec['securityContext']['runAsUser']}:" in dict(rendered.dockerfile()[-1])["USER"]
    assert spec["automountServiceAccountToken"] is False
    hardened = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    assert container["securityContext"] == hardened
    probes = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")]
    assert probes == ["/healthz", "/healthz", "/readyz"]
    assert container["resources"]["limits"] == {"memory": "2Gi"}


def test_each_topology_has_its_own_pods_service_and_budget(production):
    for name, other in (("rooms", "logins"), ("logins", "rooms")):
        selectors = [
            production["Service", f"plant-{name}"]["spec"]["selector"],
            production["Deployment", f"plant-{name}"]["spec"]["selector"]["matchLabels"],
            production["PodDisruptionBudget", f"plant-{name}"]["spec"]["selector"]["matchLabels"],
        ]
        for selector in selectors:
            assert selector.items() <= pod(production, name)["metadata"]["labels"].items()
            assert not selector.items() <= pod(production, other)["metadata"]["labels"].items()
    assert [variables(pod(production, name))["HEADRACE_PARTITIONS"] for name in ("rooms", "logins")] == ["12", "6"]


def test_secrets_and_config_maps_are_taken_by_reference(production):
    template = pod(production, "rooms")
    assert variables(template)["HEADRACE_REDIS"] == {"secretKeyRef": {"name": "headrace-redis", "key": "url"}}
    volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
    assert volumes["kafka"]["secret"] == {"secretName": "headrace-kafka"}
    assert volumes["topology"]["configMap"] == {"name": "rooms-v1"}
    assert ("ConfigMap", "plant-rooms") not in production


def test_a_changed_topology_replaces_all_its_pods_at_once_and_no_others():
    before, after = (
        rendered.chart(values={"topologies": {"heat": {"sql": sql}, "other": {"sql": SQL}}})
        for sql in (SQL, SQL.replace("30", "35"))
    )
    assert pod(before, "heat") != pod(after, "heat")
    assert pod(before, "other") == pod(after, "other")
    assert after["Deployment", "plant-heat"]["spec"]["strategy"] == {"type": "Recreate"}


def test_a_topology_is_passed_on_unchanged():
    text = "  -- {{ .Release.Name }} \"é\" \\ ${HOME}\r\n---\n\t'a: b'  \n\n"
    assert rendered.chart(values={"topologies": {"t": {"sql": text}}})["ConfigMap", "plant-t"]["data"] == {
        "topology.sql": text
    }


def test_zero_and_false_override_the_defaults_and_large_numbers_stay_whole():
    own = {"sql": SQL, "replicas": 0, "autoscaling": {"enabled": False}, "cacheMb": 2_000_000}
    resources = rendered.chart(values={"worker": {"autoscaling": {"enabled": True}}, "topologies": {"heat": own}})
    assert resources["Deployment", "plant-heat"]["spec"]["replicas"] == 0
    assert variables(pod(resources, "heat"))["HEADRACE_CACHE_MB"] == "2000000"


def test_autoscaling_follows_lag_up_to_a_process_for_each_slot(production):
    scaler = production["ScaledObject", "plant-rooms"]["spec"]
    assert (scaler["minReplicaCount"], scaler["maxReplicaCount"]) == (2, 6)
    query = 'sum(headrace_lag_records{namespace="factory", topology="rooms"})'
    assert scaler["triggers"][0]["metadata"]["query"] == query
    assert "replicas" not in production["Deployment", "plant-rooms"]["spec"]
    assert production["Deployment", "plant-logins"]["spec"]["replicas"] == 2


def test_monitoring_gets_the_rules_dashboards_and_labels_of_compose(production):
    rules = (ROOT / "monitoring/prometheus/alerts.yml").read_text()
    linked = rules.replace("docs/runbook.md", "https://docs.example.com/headrace/runbook")
    assert production["PrometheusRule", "plant-alerts"]["spec"] == yaml.safe_load(linked)
    dashboards = {path.name: path.read_text() for path in ROOT.glob("monitoring/grafana/dashboards/*.json")}
    assert production["ConfigMap", "plant-dashboards"]["data"] == dashboards
    monitor = production["ServiceMonitor", "plant-workers"]["spec"]
    assert (
        monitor["selector"]["matchLabels"].items() <= production["Service", "plant-rooms"]["metadata"]["labels"].items()
    )
    assert [each["targetLabel"] for each in monitor["endpoints"][0]["relabelings"]] == ["job", "topology"]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"topologies": {"heat": {"replicas": 1}}}, "sql"),
        ({"topologies": {"heat": {"sql": SQL, "configMap": {"name": "both"}}}}, "oneOf"),
        ({"topologies": {"Heat_1": {"sql": SQL}}}, "Heat_1"),
        ({"topologies": {"h" * 60: {"sql": SQL}}}, "63 characters"),
        ({"topologies": {"heat": {"sql": SQL, "replica": 3}}}, "replica"),
        ({"redis": {"url": "redis://:password@redis"}}, "url"),
        ({"topologies": {"heat": {"sql": SQL, "autoscaling": {"enabled": True}}}, "worker": {"slots": 0}}, "slots"),
    ],
)
def test_mistaken_values_are_refused(values, named):
    done = rendered.helm("template", "plant", "helm", values=values)
    assert done.returncode != 0
    assert named in done.stderr.rpartition("Error:")[2]


def test_a_worker_runs_with_the_rendered_command_and_environment(deployment, tmp_path):
    values = {
        "kafka": {"brokers": deployment.brokers, "topicPrefix": deployment.prefix, "existingSecret": "kafka"},
        "redis": {"existingSecret": "redis"},
        "console": {"existingSecret": "console"},
        "topologies": {deployment.name: {"sql": SQL}},
    }
    secrets = {
        "kafka": {"client.properties": "security.protocol=PLAINTEXT\n"},
        "redis": {"url": deployment.redis_url},
        "console": {"token": "s3same\n"},
    }
    resources = rendered.chart(values=values)
    template, port = pod(resources, deployment.name), free_port()
    (container,) = template["spec"]["containers"]

    def mounted(text):
        return text.replace("/etc/headrace", f"{tmp_path}/etc/headrace")

    for mount, volume in zip(container["volumeMounts"], template["spec"]["volumes"], strict=True):
        assert mount["name"] == volume["name"]
        files = secrets[volume["secret"]["secretName"]] if "secret" in volume else {}
        files = resources["ConfigMap", volume["configMap"]["name"]]["data"] if "configMap" in volume else files
        folder = tmp_path / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text)
    environment = {
        name: mounted(v) if isinstance(v, str) else secrets[v["secretKeyRef"]["name"]][v["secretKeyRef"]["key"]]
        for name, v in variables(template).items()
    }
    assert environment["HEADRACE_HTTP_PORT"] == str(container["ports"][0]["containerPort"])

    worker = deployment.launch(map(mounted, container["args"]), port, {**environment, "HEADRACE_HTTP_PORT": str(port)})
    rendered.assert_it_serves(worker, "s3same")
    deployment.send("Temperatures", b"not JSON", partition=0)
    deployment.send("Temperatures", {"roomNo": "Z1", "celsius": 35.0}, partition=0)
    assert deployment.rows("HotRooms", 1) == [{"roomNo": "Z1", "celsius": 35.0}]
    assert worker.stop() == 0
    places = [
        (line["topic"], line["partition"], line["offset"])
        for line in map(json.loads, worker.log.splitlines())
        if "offset" in line
    ]
    assert places == [(f"{deployment.prefix}Temperatures", 0, 0)]
