"""`headrace kafka-setup` with no broker. tests/security runs workers on what it prints."""

import json
import subprocess

import pytest

from tests.cli.commands import headrace
from tests.cluster.programs import COUNT


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "visits.sql").write_text(COUNT)
    return path


def test_it_lists_the_topics_with_their_settings_and_the_least_rights(file):
    needs = json.loads(headrace("kafka-setup", file, "--topic-prefix", "p.", "--partitions", 4, "--json").out)
    topics = {topic["name"]: topic for topic in needs["topics"]}
    changelog = topics["p.visits.changelog"]
    assert (changelog["partitions"], changelog["replication_factor"]) == (4, 3)
    assert changelog["config"].items() >= {"cleanup.policy": "compact", "min.insync.replicas": "2"}.items()
    rights = {}
    for acl in needs["acls"]:
        rights.setdefault(acl["name"], set()).add(acl["operation"])
    assert rights.keys() == {*topics, "visits", "visits-"}
    assert rights["p.Visits"] == {"Read", "DescribeConfigs"}
    assert rights["p.Counts"] == rights["p.visits.dead-letters"] == {"Write", "DescribeConfigs"}
    assert rights["p.visits.changelog"] == {"Read", "Write", "DescribeConfigs"}
    assert {acl["principal"] for acl in needs["acls"]} == {"User:visits"}


def test_the_console_may_read_dead_letters_and_sinks_only_if_asked_for(file):
    least, more = (json.loads(headrace("kafka-setup", file, "--json", *x).out)["acls"] for x in ([], ["--console"]))
    added = [(acl["name"], acl["operation"]) for acl in more if acl not in least]
    assert added == [("visits.dead-letters", "Read"), ("Counts", "Read")]


def test_users_text_stays_one_word_in_a_shell(file, tmp_path):
    principal = "User:CN=O'Brien, OU=$(touch ran) `touch ran`; *"
    commands = headrace("kafka-setup", file, "--principal", principal, "--brokers", "a:1,b:2 c").out
    echoing = "".join(f'{tool}() {{ printf "%s\\n" "$@"; }}\n' for tool in ("kafka-topics.sh", "kafka-acls.sh"))
    shell = subprocess.run(["bash", "-e"], input=echoing + commands, cwd=tmp_path, capture_output=True, text=True)
    assert {principal, "a:1,b:2 c"} <= set(shell.stdout.splitlines())
    assert (shell.returncode, list(tmp_path.iterdir())) == (0, [file])


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--principal", "alice"], "User:alice"), (["--brokers", "a\nb"], "control"), (["--deployed"], "--brokers")],
)
def test_wrong_usage_is_explained(file, flags, words):
    outcome = headrace("kafka-setup", file, *flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
