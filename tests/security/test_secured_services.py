"""A private broker with SASL, TLS and ACLs, a Redis with TLS and a password, and a registry with both."""

import os
import ssl
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from headrace.connectors.kafka.admin_log import AdminLog
from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.kafka.config import Connection
from headrace.deployment.admission import PlanAdmission
from headrace.deployment.app import App
from headrace.deployment.description import read_description
from headrace.deployment.rescale import rescale
from headrace.errors import HeadraceError
from headrace.load import load_file
from headrace.plan.distribute import split
from headrace.runtime.names import Names
from headrace.runtime.settings import Services, Settings
from headrace.state.memory_hashes import MemoryHashes
from stack import kafka
from stack.programs import find, maven_jars
from stack.redis import Redis
from stack.server import HOST, free_port
from tests.cli.commands import beside, headrace
from tests.cluster.programs import COUNT, COUNT_BY_DECLARED_KEY
from tests.deployment.tools import own_topics, succeed
from tests.formats.registry_server import RegistryServer
from tests.harness import Deployment, eventually
from tests.security.broker import MARK, PRINCIPAL, SecuredBroker, grant, secured_broker, set_up, setup_flags, without
from tests.security.credentials import TOKEN_LIFE_S

pytestmark = pytest.mark.services

PROGRAM = """
CREATE SOURCE Orders WITH (type='kafka', map.type='avro', schema.registry='${REGISTRY_URL}',
    schema.registry.basic.auth.user.info='${REGISTRY_LOGIN}', schema.registry.ssl.ca.location='${CA}')
    (shop string, units int);
INSERT INTO Totals SELECT shop, sum(units) AS units FROM Orders GROUP BY shop;
"""
WITH_A_SHUFFLE_MORE = f"{COUNT} INSERT INTO Totals SELECT count() AS n FROM Visits;"
VIEW = "CREATE SOURCE Visits (who text); CREATE VIEW Counts AS SELECT who, count(*) AS n FROM Visits GROUP BY who;"


@dataclass
class Secured:
    deployment: Deployment
    file: Path
    environment: dict
    broker: SecuredBroker


def grant_by_prefix(deployment):
    """The wider rights of docs/security.md, for a user who creates the topics and runs the commands too."""
    any_topic = ["DescribeConfigs", "Create"]
    rights = [
        ("topic", f"{deployment.prefix}Orders", "literal", ["Read", "Write", *any_topic]),
        ("topic", f"{deployment.prefix}Totals", "literal", ["Write", *any_topic]),
        ("topic", f"{deployment.prefix}{deployment.name}.", "prefixed", ["Read", "Write", "Delete", *any_topic]),
        ("group", deployment.name, "literal", ["Read"]),
        ("transactional-id", f"{deployment.name}-", "prefixed", ["Write"]),
    ]
    fields = ("resource_type", "name", "pattern_type", "operation", "principal")
    acls = [(*resource, one, PRINCIPAL) for *resource, operations in rights for one in operations]
    grant(deployment, [dict(zip(fields, acl, strict=True)) for acl in acls])


def write_settings(path, settings):
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with secured_broker(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(scope="module")
def secured(broker, tmp_path_factory):
    folder, certificate, port = tmp_path_factory.mktemp("secured"), broker.certificate, free_port()
    tls = {"port": "0", "tls-port": str(port), "tls-auth-clients": "no"}
    tls |= {"tls-cert-file": str(certificate), "tls-key-file": str(broker.key)}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, broker.key)
    client = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "ssl.ca.location": str(certificate)}
    settings = write_settings(folder / "kafka.properties", client)
    redis_url = f"rediss://:{MARK}%40redis@{HOST}:{port}?ssl_ca_certs={certificate}"
    with (
        Redis(port, password=f"{MARK}@redis", settings=tls),
        RegistryServer(f"ada:{MARK}-registry", context) as registry,
        Deployment(broker.kafka.address, redis_url, folder, broker.as_admin) as deployment,
    ):
        grant_by_prefix(deployment)
        environment = {
            "HEADRACE_KAFKA_CONFIG": str(settings),
            "HEADRACE_KAFKA_SASL_USERNAME": "worker",
            "HEADRACE_KAFKA_SASL_PASSWORD": f"{MARK}-kafka",
            "HEADRACE_HTTP_TOKEN": f"{MARK}-token",
            "REGISTRY_URL": registry.url,
            "REGISTRY_LOGIN": f"ada:{MARK}-registry",
            "CA": str(certificate),
        }
        yield Secured(deployment, deployment.topology(PROGRAM), environment, broker)


@pytest.fixture
def environment(secured, monkeypatch):
    for name, value in secured.environment.items():
        monkeypatch.setenv(name, value)


def pages(worker):
    paths = ("/metrics", "/healthz", "/readyz", "/api/topology", "/api/status", "/api/dead-letters")
    answers = [worker.get(path, {"Authorization": f"Bearer {MARK}-token"}) for path in paths]
    assert {status for status, _ in answers} <= {200, 503}
    return "".join(text for _, text in answers)


def test_a_worker_and_the_commands_run_on_secured_services_and_show_no_secret(secured, environment):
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
@pytest.mark.soak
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


def test_a_registry_whose_certificate_is_not_trusted_is_named_without_its_password(secured, environment):
    url = secured.environment["REGISTRY_URL"].replace("//", f"//ada:{MARK}-registry@")
    file = secured.deployment.topology(f"CREATE SOURCE S WITH (map.type='avro', schema.registry='{url}') (n int);")
    outcome = beside(secured.deployment, "send", file, "S", "[1]")
    assert outcome.status == 1
    assert "certificate is not trusted" in outcome.err
    assert MARK not in f"{outcome}{headrace('explain', file, '--json')}"


def test_tail_needs_no_right_to_a_group(secured, environment):
    deployment = secured.deployment
    # Under the prefix of the app's own topics, which this user may read and write.
    file = deployment.topology(f"CREATE SOURCE Notes WITH (topic='{deployment.name}.notes') (n int);")
    assert beside(deployment, "send", file, "Notes", "[1]").status == 0
    cluster = ["--brokers", deployment.brokers, "--topic-prefix", deployment.prefix]
    tail = deployment.launch(["tail", file, "Notes", "--from-start", "--count", 2, *cluster], 0, secured.environment)
    eventually(lambda: '"n":1' in tail.log.replace(" ", "") or "error" in tail.log, what="the first row")
    assert beside(deployment, "send", file, "Notes", "[2]").status == 0
    assert tail.wait() == 0, tail.log


@pytest.fixture
def app(secured, tmp_path):
    """A new name on the secured broker, with no topic and no right."""
    with Deployment(secured.deployment.brokers, secured.deployment.redis_url, tmp_path, secured.broker.as_admin) as app:
        yield app


def start_as(way, broker, app, file, *flags):
    address, settings = broker.logins[way]
    config = write_settings(app.folder / f"{way}.properties", settings)
    worker = app.start_worker(file, "--partitions", 2, "--brokers", address, "--kafka-config", config, *flags)
    # Each of its clients has a TLS handshake and a login to make, which adds up on a busy machine.
    return worker.wait_ready(180)


def count_a_visit(app, number):
    app.send("Visits", {"who": "ada"})
    assert app.rows("Counts", number, linger_s=0) == [{"who": "ada", "n": n + 1} for n in range(number)]


@pytest.mark.soak
def test_workers_run_on_just_the_printed_topics_and_rights_however_they_log_in(broker, app):
    file = app.topology(COUNT)
    acls = set_up(app, file)
    for number, way in enumerate(["SCRAM-SHA-512", "certificate", "OAuth"], 1):
        worker = start_as(way, broker, app, file, "--log-level", "debug", "-X", "debug=security,conf")
        count_a_visit(app, number)
        if way != "OAuth":
            assert worker.stop() == 0
    expires_s = time.time() + TOKEN_LIFE_S
    app.send("Visits", b"no JSON")
    assert len(app.records(app.dead_letters, 1, linger_s=0)) == 1
    [shuffle] = [acl["name"] for acl in acls if acl["operation"] == "Delete" and ".shuffle." in acl["name"]]
    with closing(KafkaLog(Connection(app.brokers, broker.as_admin), "admin", "admin")) as log:
        eventually(lambda: any(log.start_offsets([(shuffle, 0), (shuffle, 1)]).values()), what="a trimmed shuffle")
    eventually(lambda: time.time() > expires_s, what="the first tokens to expire")
    count_a_visit(app, 4)
    assert worker.stop() == 0
    logs = "".join(worker.log for worker in app.workers)
    assert not [secret for secret in (MARK, *broker.tokens.issued) if secret in logs]


@contextmanager
def admission_of(broker, app, file):
    address, login = broker.logins["SCRAM-SHA-256"]
    settings = Settings(app.name, app.prefix, slots=2)
    with closing(AdminLog(Connection(address, login), app.name, settings.worker_id)) as log:
        yield PlanAdmission(split(load_file(file)), settings, Services(log, MemoryHashes()))


def begin_as_a_worker(broker, app, file):
    with admission_of(broker, app, file) as admission:
        admission.admit()
        admission.services.log.begin_session(100_000)


def allow_on_own_topics(app, *operations):
    own = {"resource_type": "topic", "name": f"{app.prefix}{app.name}.", "pattern_type": "prefixed"}
    grant(app, [{**own, "principal": PRINCIPAL, "operation": operation} for operation in operations])


def test_a_views_topic_may_be_read_and_only_a_view_that_starts_anew_needs_that(broker, app):
    file = app.topology(VIEW)
    acls = set_up(app, file)
    for value in ({"who": "ada", "n": 1}, None):
        app.send("Counts", value, key='{"who":"ada"}', partition=0)
    begin_as_a_worker(broker, app, file)
    [read] = [acl for acl in acls if (acl["name"], acl["operation"]) == (f"{app.prefix}Counts", "Read")]
    with without(app, read):
        begin_as_a_worker(broker, app, file)


@pytest.mark.soak
def test_a_view_runs_on_the_printed_rights_before_and_after_a_reset(broker, app):
    file = app.topology(VIEW)
    set_up(app, file)
    worker = start_as("PLAIN", broker, app, file)
    count_a_visit(app, 1)
    assert worker.stop() == 0
    succeed(app, "reset", file, "--yes", "--kafka-config", write_settings(app.folder / "admin", broker.as_admin))
    set_up(app, file)
    start_as("PLAIN", broker, app, file)
    row = b'{"who":"ada","n":1}'
    assert [record.value() for record in app.records("Counts", 3)] == [row, None, row]


@pytest.mark.soak
def test_null_keys_take_the_detour_and_the_console_reads_on_the_printed_rights(broker, app):
    file = app.topology(COUNT_BY_DECLARED_KEY)
    set_up(app, file, "--console")
    worker = start_as("PLAIN", broker, app, file)
    for partition in (0, 1):
        app.send("Visits", {"who": "ada"}, partition=partition)
    assert app.rows("Counts", 2) == [{"who": "ada", "n": 1}, {"who": "ada", "n": 2}]
    assert any(app.ends(f"{app.name}.detour").values())
    app.send("Visits", b"no JSON")
    eventually(lambda: "no JSON" in worker.get("/api/dead-letters")[1], what="the console to show the letter")
    assert worker.stop() == 0


def test_a_plan_whose_topics_may_not_be_created_fails_its_dry_run_and_is_not_stored(broker, app):
    acls = set_up(app, file := app.topology(COUNT))
    app.create_topic("Totals")
    grant(app, [{**acl, "name": f"{app.prefix}Totals"} for acl in acls if acl["name"] == f"{app.prefix}Counts"])
    allow_on_own_topics(app, "Read", "Write", "Delete", "DescribeConfigs")
    begin_as_a_worker(broker, app, file)
    topics, names = own_topics(app), Names(app.name, app.prefix)
    with admission_of(broker, app, app.topology(WITH_A_SHUFFLE_MORE)) as admission:
        stored = read_description(admission.services.log, names)
        for attempt in (admission.dry_run, admission.admit):
            with pytest.raises(HeadraceError, match=r"It needs Create on the topic \S+\.shuffle\."):
                attempt()
        allow_on_own_topics(app, "Create")
        admission.dry_run()
        assert (own_topics(app), read_description(admission.services.log, names)) == (topics, stored)


@pytest.mark.parametrize("topic", ["plans", "changelog"])
def test_a_setting_that_may_not_be_mended_fails_the_dry_run(broker, app, topic):
    set_up(app, file := app.topology(COUNT))
    app.set_topic(f"{app.name}.{topic}", "cleanup.policy", "compact,delete")
    with admission_of(broker, app, file) as admission:
        with pytest.raises(HeadraceError, match=rf"It needs AlterConfigs on the topic \S+\.{topic}"):
            admission.dry_run()
        allow_on_own_topics(app, "AlterConfigs")
        admission.dry_run()


@pytest.mark.soak
def test_a_rescale_names_the_rights_that_it_lacks_before_it_locks_the_app(broker, app):
    set_up(app, file := app.topology(COUNT))
    with admission_of(broker, app, file) as admission:
        admission.admit()
        deployed = App(admission.settings, admission.services, admission.services.log)
        stored = deployed.description()
        for words, more in (
            ("Describe", ["Read", "Write", "DescribeConfigs"]),
            ("Create", ["Create"]),
            ("Delete", ["Delete"]),
        ):
            with pytest.raises(HeadraceError, match=f"{words} on the topic") as refusal:
                rescale(deployed, admission.plan, 3)
            assert f"start with `{app.prefix}{app.name}.`" in refusal.value.hint
            assert deployed.description() == stored
            allow_on_own_topics(app, *more)
        rescale(deployed, admission.plan, 3)
        assert deployed.description().slot_count == 3


@pytest.mark.soak
def test_each_right_that_is_missing_is_named_at_the_start(broker, app):
    file = app.topology(COUNT)
    acls = set_up(app, file)
    begin_as_a_worker(broker, app, file)
    for acl in acls:
        with without(app, acl), pytest.raises(HeadraceError) as refusal:
            begin_as_a_worker(broker, app, file)
        refusal.match(f"(lacks|needs) {acl['operation']} on the [a-z ]+ {acl['name']}$")
        assert "kafka-setup" in refusal.value.hint


def test_a_topic_that_is_missing_and_may_not_be_created_is_named(broker, app):
    file = app.topology(COUNT)
    set_up(app, file)
    with closing(AdminLog(Connection(app.brokers, broker.as_admin), "admin", "admin")) as log:
        log.delete_topics([f"{app.prefix}Counts"])
    with pytest.raises(HeadraceError, match=f"It needs Create on the topic {app.prefix}Counts"):
        begin_as_a_worker(broker, app, file)


@pytest.mark.parametrize(
    ("way", "wrong", "words"),
    [
        ("SCRAM-SHA-512", {"sasl.password": f"{MARK}-typo"}, "invalid credentials"),
        ("certificate", {"ssl.certificate.location": None, "ssl.key.location": None}, "certificate"),
        ("OAuth", {"sasl.oauthbearer.client.secret": f"{MARK}-typo"}, "invalid_client"),
    ],
)
@pytest.mark.soak
def test_a_login_that_fails_is_explained(broker, app, way, wrong, words):
    address, settings = broker.logins[way]
    config = write_settings(app.folder / "wrong", {name: v for name, v in (settings | wrong).items() if v})
    outcome = headrace("kafka-setup", app.topology(COUNT), "--deployed", "--brokers", address, "--kafka-config", config)
    assert outcome.status == 1
    assert words in outcome.err
    assert MARK not in outcome.err


@pytest.mark.soak
@pytest.mark.parametrize(("resource", "operation"), [("Visits", "Read"), ("Counts", "Write"), ("", "Read")])
def test_a_right_that_is_taken_from_a_running_worker_is_named(broker, app, resource, operation):
    file = app.topology(COUNT)
    name = app.prefix + resource if resource else app.name
    [acl] = [acl for acl in set_up(app, file) if (acl["name"], acl["operation"]) == (name, operation)]
    # Without this, the topic would vanish from the worker's sight, and it would ask for Describe.
    grant(app, [{**acl, "operation": "Describe"}])
    worker = start_as("PLAIN", broker, app, file)
    count_a_visit(app, 1)
    with without(app, acl):
        app.send("Visits", {"who": "ada"})
        assert f"needs {operation} on the {acl['resource_type']} {name}" in worker.complaint()


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_the_printed_commands_work_in_kafkas_own_tools(broker, app, tmp_path):
    jars = os.pathsep.join(str(one / "*") for one in (kafka.fetch_jars(), maven_jars("kafka-tools", kafka.VERSION)))
    for script, tool in {"kafka-topics.sh": "TopicCommand", "kafka-acls.sh": "AclCommand"}.items():
        java = f'"{find("java")}" {" ".join(kafka.QUICK_START_FLAGS)} -cp "{jars}" org.apache.kafka.tools.{tool}'
        (tmp_path / script).write_text(f'#!/bin/sh\nexec {java} "$@"\n')
        (tmp_path / script).chmod(0o755)
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="admin";'
    settings = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.jaas.config": login}
    settings |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": broker.certificate}
    config, file = write_settings(tmp_path / "the admin's settings", settings), app.topology(COUNT)
    commands = headrace("kafka-setup", file, *setup_flags(app), "--command-config", config).out
    variables = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "HEADRACE_BROKERS": app.brokers}
    subprocess.run(["sh", "-e"], input=commands, text=True, env=variables, check=True)
    start_as("PLAIN", broker, app, file)
    count_a_visit(app, 1)
