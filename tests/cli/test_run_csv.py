import re

import pytest

from tests.cli.commands import headrace

PROGRAM = "CREATE STREAM In (shopName string, units int, amount double); INSERT INTO Out SELECT * FROM In;"
CLEAN = "time,shopName,units,amount\n2026-03-14T09:30:00Z,Café,1200,1234.5\n"
TIME = 1773480600000


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.sql").write_text(PROGRAM)

    def run(text, *flags):
        (tmp_path / "in.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return headrace("run", "t.sql", "--input", "In=in.csv", *flags)

    return run


def timed(spelling):
    return CLEAN.replace("2026-03-14T09:30:00Z", f'"{spelling}"')


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "stray spaces": CLEAN.replace("Café", " Café\u00a0 "),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "padded, with no last line end": 'time, units, amount, shopName\n1773480600000, 1200, 1234.5, "Café"',
    "semicolons and a decimal comma": "sep=;\n" + CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "thousands": CLEAN.replace("1200,1234.5", '"1,200","1,234.50"'),
    "title and blank rows": "Sales, units and more\n,,,\n\n" + CLEAN + "\n,,,\n",
    "header twice": CLEAN + CLEAN.splitlines()[0],
    "other case and order": "Amount,note,SHOP NAME,Timestamp,units\n1234.5,x,Café,1773480600000,1200.0\n",
    "date and time apart": "Date,Time,shopName,units,amount\n14.03.2026,09:30,Café,1200,1234.5\n",
    **{
        spelling: timed(spelling)
        for spelling in (
            "2026/03/14 09:30",
            "2026-03-14 09.30",
            "2026-03-14T10:30+01:00[Europe/Paris]",
            "2026-03-14T10:30[Europe/Paris]",
            "1773480600",
            "1773480600.000",
            "1773480600000000",
            "1773480600000000000",
            "14/03/2026 09:30",
            "3/14/26 9:30 AM",
            "March 14, 2026 09:30",
            "Sat, 14 Mar 2026 11:30:00 GMT+0200",
        )
    },
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_same_row(run, text):
    outcome = run(text)
    assert (outcome.status, outcome.err, outcome.rows) == (0, "", [[TIME, "Café", 1200, 1234.5]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (timed("03/04/2026 09:30"), "--date-order"),
        *((timed(text), "year first or last") for text in ("26-03-14 09:30", "14.03.26", "14-Mar-26")),
        *((timed(digits), "a date or milliseconds") for digits in (20260314, 202603140930, 20260314093000)),
        (timed(900_000_000), "seconds or milliseconds"),
        (timed("2026-10-25T02:30[Europe/Paris]"), "twice or never"),
        (timed("09:30"), "is not a time"),
        (timed("March 2026"), "is not a time"),
        (timed("1.77348E+12"), "is not a time"),
        (timed("14 Mar 2026 09:30 IST"), "no single meaning"),
        (CLEAN.replace(",", ";").replace("1234.5", "1.234"), "--decimal"),
        (CLEAN.replace("1234.5", '"1,234"'), "--decimal"),
        (CLEAN.replace("Café", "Café, upper"), "the row has 5"),
        (CLEAN.replace("Café", '"Café'), "line 2: invalid CSV"),
        ('time, units, amount, shopName\n1, 1, 1, "Café\n2, 2, 2, Mill\n', "line 2: invalid CSV"),
        ("Date,Time,shopName,units,amount\n2026-03-14,0930,Café,1,1\n", "a time of day or milliseconds"),
        ('{"shopName": "Café", "units": 1, "amount": 1}\n', "looks like JSON"),
        (CLEAN.replace("units", "count"), "no column for `units`"),
        (CLEAN.replace("amount", "amount,amount"), "2 columns for `amount`"),
        (CLEAN.splitlines()[1], "no header"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "line 2: the row is not valid UTF-8"),
    ],
)
def test_what_is_in_doubt_is_refused_with_the_cause(run, text, words):
    outcome = run(text)
    assert outcome.status in (1, 3)
    assert outcome.rows == []
    assert words in outcome.err


UNTIMED = "shopName,units,amount\nMill,2,0.1\nQuay,3,10.2\n"


@pytest.mark.parametrize(
    ("text", "refused_lines"),
    [
        (UNTIMED + "Total,5,10.3\n", [4]),
        (UNTIMED + "GRAND TOTAL:,,10.31\n", [4]),
        (UNTIMED + "Summe,5,5.15\n", [4]),
        (UNTIMED.replace("Quay", "Mill Total,2,0.1\nQuay") + "Quay Total,3,10.2\nGrand Total,5,10.3\n", [3, 5, 6]),
        ("note,shopName,units,amount\n,Mill,2,0.1\n,Quay,3,10.2\nSum,,5,10.3\n", [4]),
        ("time,shopName,units,amount\n1,Mill,2,0.1\n2,Quay,3,10.2\n,Total,5,10.3\n", [4]),
    ],
)
def test_a_row_of_totals_is_refused(run, text, refused_lines):
    outcome = run(text)
    assert (outcome.status, [row[1] for row in outcome.rows]) == (3, ["Mill", "Quay"])
    assert list(map(int, re.findall(r"line (\d+):", outcome.err))) == refused_lines


@pytest.mark.parametrize(
    "text",
    [
        UNTIMED + "Total,4,7.5\n",
        UNTIMED + "Pier,5,10.3\n",
        "shopName,units,amount\ntotal,1,1\ntotal,1,1\ntotal,2,2\n",
        "time,shopName,units,amount\n1,Mill,2,0.1\n2,Quay,3,10.2\n3,Total,5,10.3\n",
    ],
)
def test_a_row_that_only_resembles_one_of_totals_is_read(run, text):
    outcome = run(text)
    assert (outcome.status, len(outcome.rows)) == (0, 3)


def test_a_file_with_no_rows_gets_a_warning(run):
    outcome = run(CLEAN.splitlines()[0])
    assert (outcome.status, outcome.rows) == (0, [])
    assert "in.csv holds no usable event" in outcome.err


def test_spaces_count_only_inside_quotes(run):
    outcome = run('note,shopName,time,units,amount\n"a "",b", quay ,1,1,1\nx , " quay ",2,1,1\n')
    assert [row[1] for row in outcome.rows] == ["quay", " quay "]


def test_options_settle_what_is_in_doubt(run):
    text = "sold;shopName;units;amount\n03/04/2026 02:00;a;1;1.234\n"
    flags = "--time-column", "sold", "--zone", "Europe/Oslo"
    assert run(text, *flags, "--date-order", "dmy", "--decimal", "comma").rows == [[1775174400000, "a", 1, 1234.0]]
    assert run(text, *flags, "--date-order", "mdy", "--decimal", "point").rows == [[1772586000000, "a", 1, 1.234]]
    assert "not in the order mdy" in run(timed("14/03/2026"), "--date-order", "mdy").err


def test_line_numbers_count_titles_and_line_breaks_inside_values(run):
    outcome = run('Title\ntime,shopName,units,amount\n1,"two\nlines",,\n2,a,many,1\n')
    assert outcome.rows == [[1, "two\nlines", None, None]]
    assert outcome.err.startswith("in.csv, line 5: `units` must be int")


def test_one_column_does_not_fill_two_fields(run, tmp_path):
    (tmp_path / "t.sql").write_text("CREATE STREAM In (t double, T double); INSERT INTO Out SELECT * FROM In;")
    assert run("time,T,t\n1,2,3\n").rows == [[1, 3.0, 2.0]]
    outcome = run("time,T\n1,2\n")
    assert (outcome.status, outcome.rows) == (1, [])
    assert "one column for both `t` and `T`" in outcome.err
