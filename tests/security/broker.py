"""A private broker with ACLs, and a listener for each way to log in. Each way makes a client `User:worker`."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from stack.kafka import Kafka
from tests.cli.commands import headrace
from tests.harness import eventually
from tests.security.credentials import AUDIENCE, TokenServer, make_certificate

# Every secret, right or wrong, holds this word, so one search finds any of them.
MARK = "hush"
PRINCIPAL = "User:worker"
_MODULES = "org.apache.kafka.common.security"


@dataclass
class SecuredBroker:
    kafka: Kafka
    certificate: Path
    key: Path
    tokens: TokenServer
    # By way to log in: the listener's address, and librdkafka's settings.
    logins: dict
    as_admin: dict


@contextmanager
def secured_broker(folder):
    certificate, key = make_certificate(folder, "server")
    own_certificate, own_key = make_certificate(folder, "worker")
    (keystore := folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
    settings = {
        "listener.security.protocol.map": "CLIENT:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(keystore),
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
    }
    kafka = Kafka(users={"admin": "admin", "worker": f"{MARK}-kafka", "stranger": f"{MARK}-kafka"}, settings=settings)
    sasl = {"security.protocol": "SASL_SSL", "ssl.ca.location": str(certificate)}
    password = {**sasl, "sasl.username": "worker", "sasl.password": f"{MARK}-kafka"}
    shown = {"ssl.certificate.location": str(own_certificate), "ssl.key.location": str(own_key)}
    with TokenServer(key, {"worker": f"{MARK}-oauth"}) as tokens:
        scram = _listen_for_scram(kafka)
        logins = {
            "PLAIN": (kafka.address, {**password, "sasl.mechanism": "PLAIN"}),
            "SCRAM-SHA-256": (scram, {**password, "sasl.mechanism": "SCRAM-SHA-256"}),
            "SCRAM-SHA-512": (scram, {**password, "sasl.mechanism": "SCRAM-SHA-512"}),
            "certificate": (_listen_for(own_certificate, kafka), {**sasl, "security.protocol": "SSL", **shown}),
            "OAuth": (_listen_for_tokens(kafka, tokens), {**sasl, **_with_tokens(tokens)}),
        }
        as_admin = {**sasl, "sasl.mechanism": "PLAIN", "sasl.username": "admin", "sasl.password": "admin"}
        with kafka:
            _add_scram_user(AdminClient({"bootstrap.servers": kafka.address, **as_admin}))
            yield SecuredBroker(kafka, certificate, key, tokens, logins, as_admin)


def _listen_for_scram(kafka):
    login = f"{_MODULES}.scram.ScramLoginModule required;"
    settings = {f"scram-sha-{bits}.sasl.jaas.config": login for bits in (256, 512)}
    return kafka.listen("SCRAM", "SASL_SSL", {"sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512", **settings})


def _add_scram_user(admin):
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        user = UserScramCredentialUpsertion("worker", ScramCredentialInfo(mechanism, 4096), f"{MARK}-kafka".encode())
        admin.alter_user_scram_credentials([user])["worker"].result(60)


def _listen_for(certificate, kafka):
    trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": str(certificate)}
    return kafka.listen("MUTUAL", "SSL", {"ssl.client.auth": "required", **trust})


def _listen_for_tokens(kafka, tokens):
    kafka.java_flags.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={tokens.keys_url}")
    own = {
        "sasl.jaas.config": f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required;",
        "sasl.server.callback.handler.class": f"{_MODULES}.oauthbearer.OAuthBearerValidatorCallbackHandler",
        # Without a limit, a connection would outlive its token.
        "connections.max.reauth.ms": "60000",
    }
    settings = {f"oauthbearer.{name}": value for name, value in own.items()}
    settings |= {"sasl.oauthbearer.jwks.endpoint.url": tokens.keys_url, "sasl.oauthbearer.expected.audience": AUDIENCE}
    return kafka.listen("OAUTH", "SASL_SSL", {"sasl.enabled.mechanisms": "OAUTHBEARER", **settings})


def _with_tokens(tokens):
    own = {"method": "oidc", "client.id": "worker", "client.secret": f"{MARK}-oauth"}
    own["token.endpoint.url"] = tokens.token_url
    return {"sasl.mechanism": "OAUTHBEARER", **{f"sasl.oauthbearer.{name}": value for name, value in own.items()}}


def setup_flags(deployment):
    app = ["--name", deployment.name, "--topic-prefix", deployment.prefix]
    return [*app, "--partitions", 2, "--replicas", 1, "--principal", PRINCIPAL]


def set_up(deployment, file, *flags):
    """Does just what `kafka-setup --json` says, and returns its ACLs."""
    needs = json.loads(headrace("kafka-setup", file, *setup_flags(deployment), *flags, "--json").out)
    existing = deployment.admin.list_topics(timeout=30).topics
    missing = [topic for topic in needs["topics"] if topic["name"] not in existing]
    topics = [NewTopic(t["name"], t["partitions"], t["replication_factor"], config=t["config"]) for t in missing]
    for created in deployment.admin.create_topics(topics).values() if topics else ():
        created.result(60)
    grant(deployment, needs["acls"])
    return needs["acls"]


def grant(deployment, acls):
    for created in deployment.admin.create_acls([AclBinding(*_fields(acl)) for acl in acls]).values():
        created.result(60)
    eventually(lambda: _holds(deployment, acls[-1]), what="the broker to hear of the ACLs")


@contextmanager
def without(deployment, acl):
    [deleted] = deployment.admin.delete_acls([AclBindingFilter(*_fields(acl))]).values()
    assert deleted.result(60)
    eventually(lambda: not _holds(deployment, acl), what="the broker to forget the ACL")
    try:
        yield
    finally:
        grant(deployment, [acl])


def _holds(deployment, acl):
    return deployment.admin.describe_acls(AclBindingFilter(*_fields(acl))).result(60)


def _fields(acl):
    resource, operation = acl["resource_type"].replace("-", "_"), re.sub(r"\B([A-Z])", r"_\1", acl["operation"])
    return resource, acl["name"], acl["pattern_type"], acl["principal"], "*", operation, "allow"
