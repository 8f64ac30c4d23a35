import re
import sys
import textwrap
from pathlib import Path

import pytest

from headrace.catalog import default_catalog
from headrace.errors import ProgramError, RowError
from headrace.extend import aggregator, function, stream_function
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.testing import TopologyTest

GUIDE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(code):
        (path := tmp_path / "mine.py").write_text("from headrace.extend import *\n" + textwrap.dedent(code))
        return [str(path)]

    return write


def script(returns, body, value=1):
    test = TopologyTest.from_text(
        f"CREATE FUNCTION f[python] RETURN {returns} {{{body}}};"
        "CREATE STREAM A (x object); INSERT INTO B SELECT f(x) AS y, x FROM A;"
    )
    test.send("A", {"x": value})
    return test.rows("B")[0]


def test_the_guides_function_runs():
    test = TopologyTest.from_text(blocks("sql")[0])
    test.send("People", ["grace b hopper"])
    assert test.rows("Badges") == [{"text": "GBH"}]


def test_the_guides_module_runs_across_a_restart(module):
    test = TopologyTest.from_text(blocks("sql")[1], imports=module(blocks("python")[0]))
    test.send("Sales", ["tea", 2.0])
    test.restart()
    test.send("Sales", ["tea pot", 4.0])
    assert [tuple(row.values()) for row in test.rows("Totals")] == [("tea", 9.0), ("tea", 45.0), ("pot", 36.0)]


def test_the_guides_batch_and_async_functions_run(module):
    test = TopologyTest.from_text(
        "CREATE STREAM A (x double); INSERT INTO B SELECT shop:distance(x, 4.0) AS d, shop:stock('oar') AS n FROM A;",
        imports=module("\n".join(blocks("python")[1:3])),
    )
    test.send("A", [3.0])
    assert test.rows("B") == [{"d": 5.0, "n": 3}]


def test_the_guides_plug_in_is_found(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text(blocks("python")[0])
    (metadata := tmp_path / "shop-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: shop\nVersion: 1.0\n")
    group, line = re.search(r'"(.*)"\]\n(.*)', blocks("toml")[0]).groups()
    (metadata / "entry_points.txt").write_text(f"[{group}]\n" + line.replace('"', ""))
    assert "shop:gross" not in default_catalog().functions
    monkeypatch.syspath_prepend(tmp_path)
    assert "shop:gross" in default_catalog().functions


def test_a_module_in_the_working_directory_is_found_by_name(module, tmp_path, monkeypatch):
    module(blocks("python")[0])
    monkeypatch.chdir(tmp_path)
    assert "shop:words" in default_catalog(["mine"]).stream_functions


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (" data[0] + 1 ", 2.0),
        (" return None ", None),
        (" import math\n      return math.floor(2.5)\n", 2.0),
        ("\r\n\tif data[0]:\r\n\t\treturn 3\r\n\treturn 4\r\n", 3.0),
    ],
)
def test_a_body_may_be_laid_out_in_any_usual_way(body, value):
    assert repr(script("double", body)["y"]) == repr(value)


def test_a_script_edits_only_its_own_copy():
    assert script("object", "data[0].append(2); return data[0]", [1]) == {"y": [1, 2], "x": [1]}


@pytest.mark.parametrize(
    ("returns", "body", "message"),
    [
        ("int", "return '1'", "f: its result does not fit: expected a value of type int, but got a string"),
        ("int", "return True", "but got a bool"),
        ("int", "return 2 ** 31", "too large"),
        ("object", "return [set()]", "a set can't be stored"),
        ("string", "return chr(0xD800)", "does not fit"),
        ("int", "return 1 // 0", "f: ZeroDivisionError"),
        ("int", "import sys; return sys.exit(0)", "f: SystemExit"),
    ],
)
def test_a_faulty_result_fails_the_row(returns, body, message):
    with pytest.raises(RowError, match=re.escape(message)):
        script(returns, body)


@pytest.mark.parametrize(
    ("body", "message"), [("return 1 +", "not valid Python: line 1"), ("x = 1", "returns nothing")]
)
def test_a_faulty_body_is_refused(body, message):
    with pytest.raises(ProgramError, match=message):
        script("int", body)


@pytest.mark.parametrize(
    ("code", "message"),
    [("import absent_module", "can't be imported: ModuleNotFoundError"), ("x = 1", "declares no function")],
)
def test_a_useless_module_is_refused(module, code, message):
    with pytest.raises(ProgramError, match=message):
        default_catalog(module(code))


@pytest.mark.parametrize("declare", [function, stream_function, aggregator])
@pytest.mark.parametrize("signature", ["f(x) -> int", "f(x str) -> int", "f(x int) -> list", "f", len])
def test_a_faulty_signature_is_refused(declare, signature):
    with pytest.raises(ProgramError, match="is not a signature"):
        declare(signature)


TALLY = """
    @aggregator("tally(x int) -> int")
    class Tally:
        def empty(self):
            return []

        def add(self, state, x):
            state.append(x)
            return state if x else 1 // x

        def value(self, state):
            return len(state)
"""


def test_an_aggregator_that_raises_keeps_its_state(module):
    program = "CREATE STREAM A (x int); INSERT INTO B SELECT tally(x) AS n FROM A;"
    test = TopologyTest.from_text(program, imports=module(TALLY), allow_failures=True)
    for x in (1, 0, 1):
        test.send("A", [x])
    assert (test.rows("B"), len(test.failures)) == ([{"n": 1}, {"n": 2}], 1)


def test_an_aggregator_needs_remove_only_for_a_sliding_window(module):
    program = "CREATE STREAM A (x int); INSERT INTO B SELECT tally(x) AS n FROM A WINDOW {}_LENGTH(2);"
    TopologyTest.from_text(program.format("TUMBLING"), imports=module(TALLY))
    with pytest.raises(ProgramError, match="has no `remove`"):
        TopologyTest.from_text(program.format("SLIDING"), imports=module(TALLY))


def test_a_stream_function_that_never_ends_fails_its_row(module):
    imports = module("""
        @stream_function("forever() -> n int")
        def forever():
            while True:
                yield 1
    """)
    test = TopologyTest.from_text("CREATE STREAM A (x int); INSERT INTO B SELECT n FROM A#forever();", imports=imports)
    with pytest.raises(RowError, match="the limit is 100,000"):
        test.send("A", [1])


def test_a_module_can_import_the_one_beside_it(module, tmp_path):
    (tmp_path / "rates_beside.py").write_text("RATE = 3")
    imports = module('from rates_beside import RATE\ntriple = function("triple(n int) -> int")(lambda n: n * RATE)')
    test = TopologyTest.from_text(
        "define stream A (n int); from A select triple(n) as n insert into B", imports=imports
    )
    test.send("A", [2])
    assert test.rows("B") == [{"n": 6}]


@pytest.mark.parametrize("name", ["", ".", "../absent", "./lib/absent", "a..b", "/"])
def test_a_name_that_is_no_module_is_refused(name):
    with pytest.raises(ProgramError, match="can't be imported"):
        default_catalog([name])


SCALED = """
    RATE = {}
    scale = function("scale(x long) -> long")(lambda x: x * RATE)
    copies = stream_function("copies(x long) -> copy long")(lambda x: [x] * RATE)

    @aggregator("scaled(x long) -> long")
    class Scaled:
        empty = lambda self: 0
        add = lambda self, state, x: state + x * RATE
        remove = lambda self, state, x: state - x * RATE
        value = lambda self, state: state
"""


@pytest.mark.parametrize(
    "query", ["sum(scale(x)) AS n FROM A", "scaled(x) AS n FROM A", "sum(copy) AS n FROM A, copies(x)"]
)
def test_a_views_state_name_follows_the_code_of_the_modules_that_it_calls(module, query):
    def name(rate):
        program = f"CREATE STREAM A (x long); CREATE VIEW V AS SELECT {query};"
        return split(load_text(program, imports=module(SCALED.format(rate)))).state_names["V"]

    assert name("2") == name("2  # a comment") != name("30")


def test_a_sliding_total_takes_out_what_a_function_gave_before_it_changed(module):
    code = 'import os\nscale = function("scale(x long) -> long")(lambda x: x * int(os.environ["RATE"]))'
    program = "CREATE STREAM A (x long); INSERT INTO B SELECT sum(scale(x)) AS n FROM A WINDOW SLIDING_LENGTH(2);"
    test = TopologyTest.from_text(program, imports=module(code))
    with pytest.MonkeyPatch.context() as patch:
        for rate in "2", "10", "10":
            patch.setenv("RATE", rate)
            test.send("A", [1])
            test.restart()
    assert [row["n"] for row in test.rows("B")] == [2, 12, 20]
