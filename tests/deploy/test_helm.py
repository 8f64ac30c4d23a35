import json

import pytest
import yaml

from tests.deploy import rendered
from tests.deploy.kubelet import launch
from tests.harness import ROOT

EXAMPLES = sorted(ROOT.glob("helm/examples/*.yaml"))
MINIMAL = yaml.safe_load((ROOT / "helm/examples/minimal.yaml").read_text())
SQL = MINIMAL["topologies"]["heat"]["sql"]
OAUTH = {
    "mechanism": "OAUTHBEARER",
    "existingSecret": "s",
    "oauth": {"tokenEndpointUrl": "https://login.example.com/token"},
}


@pytest.fixture(scope="module")
def production():
    logins = "topologies.logins.sql=topologies/logins/topology.sql"
    return rendered.chart("--values", "helm/examples/production.yaml", "--set-file", logins)


def pod(resources, name):
    return resources["Deployment", f"plant-{name}"]["spec"]["template"]


def variables(template):
    (container,) = template["spec"]["containers"]
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


def from_secret(name, key):
    return {"secretKeyRef": {"name": name, "key": key}}


@pytest.mark.parametrize("example", [None, *EXAMPLES])
def test_lint_passes(example):
    done = rendered.helm("lint", "--strict", "helm", values=example and yaml.safe_load(example.read_text()))
    assert done.returncode == 0, done.stdout


def test_by_default_no_resource_needs_an_operator():
    kinds = [kind for kind, _ in rendered.chart(values=MINIMAL)]
    assert sorted(kinds) == ["ConfigMap", "ConfigMap", "Deployment", "Job", "PodDisruptionBudget", "Service"]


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
    assert variables(template)["HEADRACE_REDIS_PASSWORD"] == from_secret("headrace-redis", "password")
    volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
    assert volumes["kafka-ca"]["secret"] == {"secretName": "kafka-ca"}
    assert volumes["topology"]["configMap"] == {"name": "rooms-v1"}
    assert ("ConfigMap", "plant-rooms") not in production


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            {"kafka": {"sasl": {"mechanism": "SCRAM-SHA-512", "existingSecret": "s", "username": "me"}}},
            {
                "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
                "KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
                "KAFKA_SASL_USERNAME": "me",
                "KAFKA_SASL_PASSWORD": from_secret("s", "password"),
            },
        ),
        (
            {
                "kafka": {
                    "ca": {"existingSecret": "a"},
                    "clientCertificate": {"existingSecret": "s", "passwordKey": "p"},
                }
            },
            {
                "KAFKA_SECURITY_PROTOCOL": "SSL",
                "KAFKA_SSL_CA_LOCATION": "/etc/headrace/kafka-ca/ca.crt",
                "KAFKA_SSL_CERTIFICATE_LOCATION": "/etc/headrace/kafka-client/tls.crt",
                "KAFKA_SSL_KEY_LOCATION": "/etc/headrace/kafka-client/tls.key",
                "KAFKA_SSL_KEY_PASSWORD": from_secret("s", "p"),
            },
        ),
        (
            {"kafka": {"securityProtocol": "SASL_PLAINTEXT", "sasl": OAUTH}},
            {
                "KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
                "KAFKA_SASL_MECHANISM": "OAUTHBEARER",
                "KAFKA_SASL_OAUTHBEARER_METHOD": "oidc",
                "KAFKA_SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL": "https://login.example.com/token",
                "KAFKA_SASL_OAUTHBEARER_CLIENT_ID": from_secret("s", "client-id"),
                "KAFKA_SASL_OAUTHBEARER_CLIENT_SECRET": from_secret("s", "client-secret"),
            },
        ),
        (
            {"redis": {"url": "redis+sentinel://a:26379,b:26379/state", "sentinelAuth": {"existingSecret": "s"}}},
            {
                "REDIS": "redis+sentinel://a:26379,b:26379/state",
                "REDIS_SENTINEL_PASSWORD": from_secret("s", "password"),
            },
        ),
    ],
)
def test_each_kind_of_credential_gives_its_settings_and_no_others(values, expected):
    found = variables(pod(rendered.chart(values=MINIMAL | values), "heat"))
    found = {name.removeprefix("HEADRACE_"): value for name, value in found.items()}
    assert {
        name: found[name] for name in found if name.startswith(("KAFKA_", "REDIS_")) or name in expected
    } == expected


def test_an_upgrade_first_tries_the_new_file_as_the_workers_would_start_it():
    resources = rendered.chart(values={"topologies": {"heat": {"sql": SQL, "reset": ["a b"], "args": ["-X", "a=b"]}}})
    job, workers = resources["Job", "plant-heat-upgrade"], pod(resources, "heat")
    trial = job["spec"]["template"]
    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-upgrade,pre-rollback"
    arguments = workers["spec"]["containers"][0]["args"]
    assert arguments[2:] == ["-X", "a=b", "--reset", "a b"]
    assert trial["spec"]["containers"][0]["args"] == [*arguments, "--dry-run"]
    assert variables(trial) == variables(workers)
    # The workers' own ConfigMap still holds the old file then.
    new_file = resources["ConfigMap", trial["spec"]["volumes"][0]["configMap"]["name"]]
    assert (new_file["data"], "helm.sh/hook" in new_file["metadata"]["annotations"]) == ({"topology.sql": SQL}, True)
    assert not workers["metadata"]["labels"].items() <= trial["metadata"]["labels"].items()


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


def test_no_replicas_stop_a_topology_that_autoscales():
    own = {"sql": SQL, "replicas": 0, "autoscaling": {"enabled": True}}
    resources = rendered.chart(values={"topologies": {"heat": own}})
    assert resources["Deployment", "plant-heat"]["spec"]["replicas"] == 0
    assert {"ScaledObject", "Job"}.isdisjoint(kind for kind, _ in resources)


def amounts(cpu, memory, limit):
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}}


def test_resources_follow_the_processes_and_the_cache_unless_they_are_set():
    cases = {
        "one": ({}, amounts("500m", "768Mi", "1024Mi")),
        "four": ({"processes": 4}, amounts("2000m", "3072Mi", "4096Mi")),
        "cache": ({"processes": 2, "cacheMb": 1024}, amounts("1000m", "3072Mi", "3584Mi")),
        "limit": ({"processes": 4, "resources": {"limits": {"memory": "2Gi"}}}, amounts("2000m", "768Mi", "2Gi")),
        "own": ({"processes": 4, "resources": amounts(3, "2Gi", "3Gi")}, amounts(3, "2Gi", "3Gi")),
    }
    resources = rendered.chart(values={"topologies": {name: {"sql": SQL, **own} for name, (own, _) in cases.items()}})
    for name, (_, expected) in cases.items():
        assert pod(resources, name)["spec"]["containers"][0]["resources"] == expected
    [job] = resources["Job", "plant-four-upgrade"]["spec"]["template"]["spec"]["containers"]
    assert job["resources"] == cases["one"][1]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, {}),
        ({"limits": None}, {"requests": {"cpu": "2000m", "memory": "3072Mi"}}),
        (
            {"requests": {"memory": None}, "limits": {"cpu": 1, "memory": None}},
            {"requests": {"cpu": "500m"}, "limits": {"cpu": 1}},
        ),
    ],
)
def test_resources_can_be_taken_away_and_no_request_tops_a_limit(given, expected):
    resources = rendered.chart(values=MINIMAL | {"worker": {"processes": 4, "resources": given}})
    assert pod(resources, "heat")["spec"]["containers"][0]["resources"] == expected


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
        ({"redis": {"url": "redis+sentinel://redis/state?sentinel_password=x"}}, "url"),
        (MINIMAL | {"kafka": {"sasl": {"mechanism": "PLAIN"}}}, "existingSecret"),
        (MINIMAL | {"kafka": {"sasl": OAUTH | {"oauth": {}}}}, "tokenEndpointUrl"),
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
    template = pod(resources, deployment.name)
    (container,) = template["spec"]["containers"]
    assert variables(template)["HEADRACE_HTTP_PORT"] == str(container["ports"][0]["containerPort"])

    def read(kind, name):
        return secrets[name] if kind == "secrets" else resources["ConfigMap", name]["data"]

    worker = launch(deployment, template["spec"], tmp_path / "pod", read)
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
