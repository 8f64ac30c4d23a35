import subprocess
import sys
from pathlib import Path

from tests.cli.commands import headrace

LOGINS = Path(__file__).parents[2] / "topologies" / "logins" / "topology.sql"
SLOW_TO_IMPORT = {
    "confluent_kafka",
    "dateutil",
    "fastavro",
    "flask",
    "jsonpath",
    "redis",
    "rich",
    "sqlalchemy",
    "typer",
}


def test_it_imports_no_library_that_it_can_do_without():
    command = [sys.executable, "-X", "importtime", "-m", "headrace", "check", LOGINS]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "is valid" in done.stdout
    assert "lark" in imported
    assert not imported & SLOW_TO_IMPORT


def test_a_module_may_be_named_by_flag_or_by_variable(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (module := tmp_path / "mine.py").write_text("from headrace.extend import *\nf = function('f() -> int')(lambda: 1)")
    (file := tmp_path / "t.sql").write_text("define stream A (n int); from A select f() as n insert into B")
    refused = headrace("check", file)
    assert (refused.status, refused.out) == (1, "")
    assert "there is no function `f`" in refused.err
    assert headrace("check", file, "--import", module).status == 0
    monkeypatch.setenv("HEADRACE_IMPORT", str(module))
    assert headrace("check", file).status == 0


def test_help_is_not_taken_for_a_file():
    outcome = headrace("check", "--help")
    assert outcome.status == 0
    assert "--import" in outcome.out
