"""A private broker with SASL, TLS and ACLs, a Redis with TLS and a password, and a registry with both."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from confluent_kafka.admin import AclBinding

from stack.kafka import Kafka
from stack.programs import find
from stack.redis import Redis
from stack.server import HOST, free_port
from tests.cli.commands import beside, headrace
from tests.formats.registry_server import RegistryServer
from tests.harness import Deployment, eventually

pytestmark = pytest.mark.services

# Every secret, right or wrong, holds this word, so one search finds any of them.
MARK = "hush"
PROGRAM = """
CREATE SOURCE Orders WITH (type='kafka', map.type='avro', schema.registry='${REGISTRY_URL}',
    schema.registry.basic.auth.user.info='${REGISTRY_LOGIN}', schema.registry.ssl.ca.location='${CA}')
    (shop string, units int);
INSERT INTO Totals SELECT shop, sum(units) AS units FROM Orders GROUP BY shop;
"""


@dataclass
class Secured:
    deployment: Deployment
    file: Path
    environment: dict


def make_certificate(folder):
    """Self-signed, so it is its own authority. Returns it and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subject = ["-subj", "/CN=headrace-test", "-addext", f"subjectAltName=IP:{HOST}"]
    command = [find("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", *subject]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


def grant(deployment):
    """Exactly the rights that docs/security.md lists."""
    any_topic = ["describe_configs", "create"]
    rights = [
        ("topic", f"{deployment.prefix}Orders", "literal", ["read", "write", *any_topic]),
        ("topic", f"{deployment.prefix}Totals", "literal", ["write", *any_topic]),
        ("topic", f"{deployment.prefix}{deployment.name}.", "prefixed", ["read", "write", "delete", *any_topic]),
        ("group", deployment.name, "literal", ["read"]),
        ("transactional_id", f"{deployment.name}-", "prefixed", ["write"]),
    ]
    bindings = [AclBinding(*resource, "User:worker", "*", one, "allow") for *resource, all in rights for one in all]
    for created in deployment.admin.create_acls(bindings).values():
        created.result(60)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    certificate, key = make_certificate(folder)
    (keystore := folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
    broker = {
        "listener.security.protocol.map": "CLIENT:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(keystore),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
    }
    users = {"admin": "admin", "worker": f"{MARK}-kafka", "stranger": f"{MARK}-kafka"}
    port = free_port()
    tls = {"port": "0", "tls-port": str(port), "tls-auth-clients": "no"}
    tls |= {"tls-cert-file": str(certificate), "tls-key-file": str(key)}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    client = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "ssl.ca.location": str(certificate)}
    (settings := folder / "kafka.properties").write_text("".join(f"{name}={v}\n" for name, v in client.items()))
    redis_url = f"rediss://:{MARK}%40redis@{HOST}:{port}?ssl_ca_certs={certificate}"
    as_admin = {**client, "sasl.username": "admin", "sasl.password": "admin"}
    with (
        Kafka(users=users, settings=broker) as kafka,
        Redis(port, password=f"{MARK}@redis", settings=tls),
        RegistryServer(f"ada:{MARK}-registry", context) as registry,
        Deployment(kafka.address, redis_url, folder, as_admin) as deployment,
    ):
        grant(deployment)
        environment = {
            "HEADRACE_KAFKA_CONFIG": str(settings),
            "HEADRACE_KAFKA_SASL_USERNAME": "worker",
            "HEADRACE_KAFKA_SASL_PASSWORD": f"{MARK}-kafka",
            "HEADRACE_HTTP_TOKEN": f"{MARK}-token",
            "REGISTRY_URL": registry.url,
            "REGISTRY_LOGIN": f"ada:{MARK}-registry",
            "CA": str(certificate),
        }
        yield Secured(deployment, deployment.topology(PROGRAM), environment)


@pytest.fixture(autouse=True)
def environment(secured, monkeypatch):
    for name, value in secured.environment.items():
        monkeypatch.setenv(name, value)


def pages(worker):
    paths = ("/metrics", "/healthz", "/readyz", "/api/topology", "/api/status", "/api/dead-letters")
    answers = [worker.get(path, {"Authorization": f"Bearer {MARK}-token"}) for path in paths]
    assert {status for status, _ in answers} <= {200, 503}
    return "".join(text for _, text in answers)


def test_a_worker_and_the_commands_run_on_secured_services_and_show_no_secret(secured):
    deployment, file = secured.deployment, secured.file
    assert beside(deployment, "send", file, "Orders", '["quay", 2]', '["quay", 3]', "--partitions", 2).status == 0
    assert beside(deployment, "send", file, "Orders", "not Avro", "--raw").status == 0
    flags = ["--partitions", 2, "--log-level", "debug", "-X", "debug=security,conf", "-X", "client.id=passed-through"]

    refused = deployment.start_worker(file, *flags, env={**secured.environment, "REGISTRY_LOGIN": f"ada:{MARK}-typo"})
    eventually(lambda: "does not accept the credentials" in refused.log, what="the registry's refusal")
    shown = pages(refused)
    assert refused.metric("headrace_dead_letters_total") == 0
    assert refused.stop() == 0

    worker = deployment.start_worker(file, *flags, env=secured.environment).wait_ready()
    assert deployment.rows("Totals", 2, linger_s=0) == [{"shop": "quay", "units": 2}, {"shop": "quay", "units": 5}]
    eventually(lambda: worker.metric("headrace_dead_letters_total") == 1)
    assert "passed-through" in worker.log
    outcomes = [
        beside(deployment, "tail", file, "Orders", "--no-follow"),
        beside(deployment, "dead-letters", file, "--show"),
        beside(deployment, "dead-letters", file, "--resend"),
        *(headrace("explain", file, *form) for form in ([], ["--json"], ["--code"], ["--mermaid"])),
    ]
    assert [outcome for outcome in outcomes if outcome.status or not outcome.out] == []
    shown += pages(worker)
    assert worker.stop() == 0
    assert MARK not in f"{shown}{refused.log}{worker.log}{outcomes}"


def wrongly(secured, variable, value):
    """The arguments and the environment of a command that has one wrong setting."""
    deployment = secured.deployment
    address = deployment.redis_url.rpartition("@")[2]
    wrong = {variable: value.format(address=address, bare=address.partition("?")[0])}
    flags = ["--brokers", deployment.brokers, "--name", deployment.name, "--topic-prefix", deployment.prefix]
    return [secured.file, *flags], {**secured.environment, "HEADRACE_REDIS": deployment.redis_url, **wrong}


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("HEADRACE_KAFKA_SASL_PASSWORD", f"{MARK}-typo", "Invalid username or password"),
        ("HEADRACE_KAFKA_SASL_USERNAME", "stranger", "the rights that a worker needs"),
        ("HEADRACE_REDIS", f"rediss://:{MARK}-typo@{{address}}", "did not accept the user name and password"),
    ],
    ids=["password", "rights", "redis password"],
)
def test_a_wrong_credential_stops_the_worker_with_its_cause(secured, variable, value, words):
    arguments, environment = wrongly(secured, variable, value)
    worker = secured.deployment.launch(["worker", *arguments, "--http-port", 0], 0, environment)
    assert worker.wait() == 1
    assert words in worker.log
    assert MARK not in worker.log
    assert "Traceback" not in worker.log


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("HEADRACE_KAFKA_SSL_CA_LOCATION", "probe", "certificate verify failed"),
        ("HEADRACE_KAFKA_SASL_JAAS_CONFIG", f'PlainLoginModule required password="{MARK}";', "JAAS"),
        ("HEADRACE_KAFKA_SASL_PASWORD", f"{MARK}-kafka", "sasl.pasword"),
        ("HEADRACE_REDIS", f"rediss://:{MARK}%40redis@{{bare}}", "certificate verify failed"),
        ("HEADRACE_REDIS", f"redis://:{MARK}%40redis@{{bare}}", "can't reach Redis"),
        ("HEADRACE_REDIS", f"rediss://:{MARK}/{MARK}@{{bare}}", "Percent-encode"),
    ],
    ids=["authority", "jaas", "typo", "redis authority", "no tls", "bad url"],
)
def test_a_wrong_setting_is_named_without_its_secret(secured, monkeypatch, variable, value, words):
    arguments, environment = wrongly(secured, variable, value)
    for name, text in environment.items():
        monkeypatch.setenv(name, text)
    outcome = headrace("status", *arguments)
    assert outcome.status == 1
    assert words in outcome.err
    assert MARK not in outcome.err


def test_a_registry_whose_certificate_is_not_trusted_is_named_without_its_password(secured):
    url = secured.environment["REGISTRY_URL"].replace("//", f"//ada:{MARK}-registry@")
    file = secured.deployment.topology(f"CREATE SOURCE S WITH (map.type='avro', schema.registry='{url}') (n int);")
    outcome = beside(secured.deployment, "send", file, "S", "[1]")
    assert outcome.status == 1
    assert "certificate is not trusted" in outcome.err
    assert MARK not in f"{outcome}{headrace('explain', file, '--json')}"


def test_tail_needs_no_right_to_a_group(secured):
    deployment = secured.deployment
    # Under the prefix of the app's own topics, which this user may read and write.
    file = deployment.topology(f"CREATE SOURCE Notes WITH (topic='{deployment.name}.notes') (n int);")
    assert beside(deployment, "send", file, "Notes", "[1]").status == 0
    cluster = ["--brokers", deployment.brokers, "--topic-prefix", deployment.prefix]
    tail = deployment.launch(["tail", file, "Notes", "--from-start", "--count", 2, *cluster], 0, secured.environment)
    eventually(lambda: '"n":1' in tail.log.replace(" ", "") or "error" in tail.log, what="the first row")
    assert beside(deployment, "send", file, "Notes", "[2]").status == 0
    assert tail.wait() == 0, tail.log
