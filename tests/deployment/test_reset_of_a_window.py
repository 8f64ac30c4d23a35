from headrace.cli.reset import _with_aggregates_over
from headrace.load import load_text

PROGRAM = """
CREATE STREAM S (v int); CREATE WINDOW W (v int) length(3);
INSERT INTO W SELECT v FROM S;
@info(name='over-window') INSERT INTO A SELECT sum(v) AS n FROM W;
@info(name='over-stream') INSERT INTO B SELECT sum(v) AS n FROM S;
@info(name='copy') INSERT INTO C SELECT v FROM W;
"""


def test_the_totals_over_a_window_are_reset_with_it():
    assert _with_aggregates_over(["W"], load_text(PROGRAM)) == ["W", "over-window"]
