import runpy

import pytest

from headrace.cli.main import COMMANDS
from tests.cli.commands import headrace


@pytest.fixture
def project(tmp_path):
    assert headrace("init", tmp_path / "my shop").status == 0
    return tmp_path / "my shop"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_new_project_passes_its_own_tests(project):
    assert headrace("test", project).out.endswith("1 of 1 cases passed\n")
    runpy.run_path(project / "test_topology.py")["test_revenue_comes_when_the_minute_ends"]()


def test_init_overwrites_nothing(project):
    (project / "topology.sql").write_text("mine")
    assert headrace("init", project).status == 1
    assert (project / "topology.sql").read_text() == "mine"


def test_a_difference_that_cannot_be_seen_is_spelt_out(project):
    edit(project / "expected.jsonl", "mill", "mill\u00a0e\u0301")
    assert r'- {"shop": "mill\u00a0e\u0301"' in headrace("test", project).out


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("expected.jsonl", '"data"', '"time": 5, "data"', "- 5  {"),
        (
            "expected.jsonl",
            '"Revenue", "data": {"shop": "mill"',
            '"Revenue", "time": 5, "data": {"shop": "mill"',
            "- 5  {",
        ),
        ("expected.jsonl", "Revenue", "Revenu", "did you mean"),
        ("events.jsonl", '{"time"', 'oops\n{"time"', "line 4: invalid JSON"),
        ("topology.sql", "sum(amount)", "sum(amuont)", "did you mean `amount`"),
        (
            "topology.sql",
            "GROUP BY shop;",
            "GROUP BY shop; INSERT INTO More SELECT * FROM Orders;",
            "More: 0 rows expected",
        ),
    ],
)
def test_any_fault_fails_the_case(project, file, old, new, words):
    edit(project / file, old, new)
    outcome = headrace("test", project)
    assert outcome.status == 1
    assert words in outcome.out


def test_further_cases_may_be_csv_and_reals_need_not_match_to_the_last_bit(project):
    (project / "cents.Orders.csv").write_text("time,shop,amount\n0,a,0.1\n1,a,0.2\n60000,b,1\n")
    (project / "cents.expected.jsonl").write_text(
        '{"stream": "Revenue", "data": ["a", 2, 0.3]}\n{"stream": "Revenue", "data": ["b", 1, 1.0]}'
    )
    assert headrace("test", project).out.endswith("2 of 2 cases passed\n")


def test_a_folder_with_no_case_does_not_pass(tmp_path):
    assert headrace("test", tmp_path).status == 1


def test_help_lists_every_command_and_an_unknown_one_is_wrong_usage():
    listed = headrace("--help").out
    assert all(f"  {name} " in listed for name in COMMANDS)
    assert "..." not in listed.partition("Commands:")[2]
    assert headrace("rnu").status == 2
    assert headrace("--version").out.startswith("headrace ")


def test_init_refuses_a_file(tmp_path):
    (tmp_path / "taken").write_text("")
    outcome = headrace("init", tmp_path / "taken")
    assert outcome.status == 1
    assert "taken is a file" in outcome.err


def test_a_case_that_cannot_start_does_not_show_a_variables_value(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACE", "hunter2-secret")
    (tmp_path / "topology.sql").write_text(
        f"CREATE STREAM S (k string); CREATE STORE T WITH (type='sql', url='sqlite:///{tmp_path}/${{PLACE}}/x.db')"
        "(k string); INSERT INTO O SELECT S.k FROM S JOIN T ON S.k == T.k;"
    )
    (tmp_path / "events.jsonl").write_text("")
    (tmp_path / "expected.jsonl").write_text("")
    outcome = headrace("test", tmp_path)
    assert outcome.status == 1
    assert "${PLACE}" in outcome.out
    assert "hunter2" not in outcome.out + outcome.err


def test_what_run_prints_of_a_view_is_an_expected_file_and_no_input(project):
    file, expected = project / "topology.sql", project / "expected.jsonl"
    orders = "CREATE STREAM Orders (shop string, amount double);"
    file.write_text(f"{orders} CREATE VIEW Shops AS SELECT shop, count(*) AS n FROM Orders GROUP BY shop;")
    changes = headrace("run", file, "--input", project / "events.jsonl").out.splitlines(keepends=True)

    def tested(lines):
        expected.write_text("".join(lines))
        return headrace("test", project).out

    assert "line 2 takes back a row that no line before it adds" in tested(changes[1:])
    assert '+ {"shop": "quay", "n": 2}' in tested(changes[:-1])
    assert "1 of 1 cases passed" in tested(changes)
    file.write_text("CREATE STREAM Shops (shop string, n long); INSERT INTO Out SELECT n FROM Shops;")
    fed = headrace("run", file, "--input", expected)
    assert (fed.status, [n for _, n in fed.rows]) == (3, [1, 1, 2]) and "takes a view's row back" in fed.err
