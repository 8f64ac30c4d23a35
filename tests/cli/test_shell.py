"""`headrace shell`, from a script and at a real terminal."""

import io
import json
import os
import re
import select
import subprocess
import time
from contextlib import closing

import pytest

from headrace.cli.shell.statements import is_complete, split_statements
from tests.cli.commands import headrace
from tests.harness import HEADRACE, Deployment, eventually

_STEERING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@pytest.fixture(scope="module")
def cluster(brokers, redis_url, tmp_path_factory):
    with Deployment(brokers, redis_url, tmp_path_factory.mktemp("shell")) as deployment:
        for item, units in ("oar", 2), ("rope", 5), ("oar", 1):
            deployment.send("sales", {"item": item, "units": units}, key=item)
        deployment.flags = ["--brokers", brokers, "--topic-prefix", deployment.prefix]
        yield deployment


@pytest.fixture
def script(cluster, monkeypatch):
    def run(text, *flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return headrace("shell", *cluster.flags, *flags)

    return run


def rows(outcome):
    assert outcome.status == 0, outcome.err
    found = [json.loads(line) for line in outcome.out.splitlines() if line.startswith("{")]
    return [list(row.get("data", row).values()) for row in found]


@pytest.mark.parametrize(
    ("text", "count", "complete"),
    [
        ("show topics\ninfer a; -- done", 2, True),
        ("SELECT ';', `a;b` /* ; */ -- ;\nFROM S", 1, False),
        ("CREATE FUNCTION f[python] return int {\n a = {}; return 1 }; SELECT 1;", 2, True),
        ("partition with (a of S) begin from S select case when a then 1 end as b insert into T;", 1, False),
        ("partition with (a of S) begin from S select a insert into T; end; exit", 2, True),
        ('CREATE SOURCE S WITH (schema.def="""message M { int32 a = 1; }', 1, False),
    ],
)
def test_where_statements_end(text, count, complete):
    assert (len(split_statements(text)), is_complete(text)) == (count, complete)


def test_tables_and_views_are_read_once_and_streams_to_their_limit(script):
    outcome = script("""
        INFER sales
        INFER TABLE sales AS Last
        CREATE STREAM Elsewhere (id long);
        INSERT INTO Unrelated SELECT id FROM Elsewhere;
        CREATE VIEW Sold AS SELECT item, sum(units) AS units FROM sales GROUP BY item;
        SELECT * FROM Last ORDER BY item;
        SELECT item, Sold.units - Last.units AS earlier FROM Sold JOIN Last USING (item) WHERE item = 'oar';
        SELECT units FROM Sold WHERE item = 'rope';
        SELECT units * 2 AS twice FROM sales EMIT CHANGES LIMIT 2;
        SET FOLLOW off
        from sales[units == 1] select item;
    """)

    assert rows(outcome) == [["oar", 1], ["rope", 5], ["oar", 2], [5], [4], [10], ["oar"]]
    assert "there is no topic" not in outcome.err


def test_a_top_list_of_a_stream_ranks_all_its_rows_unless_it_has_a_window(script):
    top = "SELECT item, sum(units) AS units FROM sales {} GROUP BY item ORDER BY units DESC LIMIT 1;"

    outcome = script(f"INFER sales\nSET FOLLOW off\n{top.format('')}{top.format('WINDOW TUMBLING_LENGTH(3)')}")

    assert rows(outcome) == [["rope", 5], ["rope", 5]]


def test_what_is_saved_opens_again_and_replaces_no_other_file(script, tmp_path):
    file, other = tmp_path / "my job.sql", tmp_path / "other.sql"
    other.write_text("mine")

    saved = script(f"INFER sales\nSELECT item FROM sales LIMIT 1; -- first\nSAVE '{file}'\nSAVE {other}")

    assert saved.status == 1 and "exists already" in saved.err and other.read_text() == "mine"
    assert rows(script(f"DESCRIBE Result\nDROP Result\nLIST\nSAVE {file}", file)) == [
        ["item", "string"],
        ["sales", "source"],
    ]
    assert "Result" not in file.read_text() and headrace("check", file).status == 0


def test_a_workers_view_is_read_from_redis(cluster, script):
    file = cluster.topology("CREATE STREAM sales (units int); CREATE VIEW Total AS SELECT sum(units) AS n FROM sales;")
    worker = cluster.start_worker(file, "--partitions", 1).wait_ready()
    flags = [file, "--redis", cluster.redis_url, "--name", cluster.name, "--start", "latest"]

    eventually(lambda: rows(script("SELECT n FROM Total;", *flags)) == [[8]])

    assert worker.stop() == 0


class Terminal:
    def __init__(self, *arguments):
        self._ours, theirs = os.openpty()
        self._seen = ""
        # In a session of its own, so that Ctrl-C reaches it and not the tests.
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", HEADRACE, *map(str, arguments)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env={**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        )
        os.close(theirs)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def expect(self, *patterns):
        """Waits for each in turn, and forgets what came up to it."""
        deadline = time.monotonic() + 90
        for pattern in patterns:
            while not (found := re.search(pattern, self._seen)):
                assert time.monotonic() < deadline, f"no {pattern!r} in {self._seen!r}"
                if select.select([self._ours], [], [], 1)[0]:
                    self._seen = _STEERING.sub("", self._seen + os.read(self._ours, 65536).decode(errors="replace"))
            self._seen = self._seen[found.end() :]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


def test_at_a_terminal(cluster, tmp_path):
    history, file = tmp_path / "history", tmp_path / "job.sql"
    history.write_text("\n# earlier\n+describe livestock\n")
    cluster.send("livestock", {"shop": {"town": "Hull"}})
    with closing(Terminal("shell", *cluster.flags, "--history", history)) as terminal:
        terminal.expect("headrace>")
        terminal.type("infer liv\t")
        terminal.expect("stock")
        terminal.type("\r")
        terminal.expect("CREATE SOURCE livestock", "added", "headrace>")
        terminal.type("select nothing\rfrom livestock;\r")
        terminal.expect("error: ", "headrace>")
        terminal.type("CREATE TABLE T WITH (type='sql', url='postgresql://ada:hunter2@127.0.0.1:1/db') (a int);\r")
        terminal.expect("added", "headrace>")
        terminal.type("select shop.town from livestock;\r")
        terminal.expect("Ctrl-C stops", r"time +town", "Hull")
        cluster.send("livestock", {"shop": {"town": "Ely\x1b[2J"}})
        terminal.expect(re.escape("Ely\\u001b[2J"))
        terminal.type("\x03")
        terminal.expect("headrace>")
        terminal.type("\x12descr\r\r")
        terminal.expect("struct<town string>", "headrace>")
        terminal.type(f"keep Towns; save {file}\r")
        terminal.expect("saved", "headrace>")
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0

    assert "select shop.town from livestock" in history.read_text() and "hunter2" not in history.read_text()
    assert "CREATE VIEW Towns AS\nselect shop.town from livestock;" in file.read_text()
