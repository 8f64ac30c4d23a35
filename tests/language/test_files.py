"""Files as people save them, variables, and the limits."""

import pytest

from headrace.errors import ProgramError
from headrace.language import grammar, limits, parse, parse_condition, parse_file, parse_on_demand

PROGRAM = 'CREATE STREAM S (a int); -- note\nINSERT INTO X\nSELECT """one\ntwo""" AS t FROM S;\n'


def failure(call, *arguments, **keywords):
    with pytest.raises(ProgramError) as caught:
        call(*arguments, **keywords)
    return caught.value


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PROGRAM,
        PROGRAM.replace("\n", "\r\n"),
        PROGRAM.replace("\n", "\r"),
        PROGRAM.replace("CREATE ", "CREATE\xa0"),
        PROGRAM.replace("INTO ", "INTO \u200b\t"),
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, saved):
    (tmp_path / "t.sql").write_bytes(saved.encode())
    assert parse_file(tmp_path / "t.sql") == parse(saved) == parse(PROGRAM)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "t.sql").write_bytes(f"{PROGRAM} -- café".encode(encoding))
    assert "UTF-8" in failure(parse_file, tmp_path / "t.sql").hint


def test_a_missing_file_or_a_folder_is_a_plain_error(tmp_path):
    assert "No such file" in failure(parse_file, tmp_path / "none.sql").message
    assert "directory" in failure(parse_file, tmp_path).message


def test_an_error_shows_file_line_caret_and_hint():
    assert failure(parse, "define stream S (a int);\r\nfrom S as s selct a insert into X", "t.sql").render() == (
        "error: expected `select`, `insert`, `window`, `join`, `group`, `having`, `#`, `[` or another clause, "
        "but found `selct`\n"
        "  --> t.sql:2:13\n 2 | from S as s selct a insert into X\n   |             ^^^^^\nhint: did you mean `select`?"
    )


def test_variables_fill_strings_names_and_numbers():
    environment = {"ENV": "prod", "SIZE": "5 sec", "WHO": "ann"}
    filled = parse("from S_${ENV}[a == 'to ${WHO}']#window.time(${SIZE}) insert into X -- ${UNSET}", "t", environment)
    assert filled == parse("from S_prod[a == 'to ann']#window.time(5 sec) insert into X")


@pytest.mark.parametrize(("environment", "value"), [({}, "sqlite://"), ({"URL": ""}, "sqlite://"), ({"URL": "x"}, "x")])
def test_a_variable_can_have_a_default(environment, value):
    assert parse("@App:name('${URL:-sqlite://}')", "t", environment) == parse(f"@App:name('{value}')")


@pytest.mark.parametrize("value", ["x' or '1' == '1", 'a"""b\n-- ${OTHER}', "\\1"])
def test_a_value_in_a_string_stays_text(value):
    (query,) = parse("from S['${V}'] insert into X", "t", {"V": value}).statements
    assert query.input.handlers[0].condition.value == value


@pytest.mark.parametrize("secret", ["hunter2 hunter2", "hunter2&", "'hunter2", "hunter2"])
@pytest.mark.parametrize("text", ["define stream S (a ${PW})", "from S select ${PW} ${PW}", "@a(b='${PW}') oops"])
def test_an_error_shows_the_variable_and_not_its_value(text, secret):
    shown = failure(parse, text, "t", {"PW": secret}).render()
    assert "${PW}" in shown
    assert "hunter2" not in shown


def test_an_unset_variable_is_pointed_at():
    error = failure(parse, "@a('db://${HOST}/x')", "t", {})
    assert (error.message, error.span.column) == ("the environment variable `HOST` is not set", 10)


def test_an_on_demand_statement_cannot_read_the_environment(monkeypatch):
    monkeypatch.setenv("PW", "hunter2")
    assert parse_on_demand("select '${PW}' as a from T").selection.select[0].expression.value == "${PW}"
    assert "hunter2" not in failure(parse_on_demand, "select ${PW} from T").render()


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "a" + ")" * 5000,
        "not " * 5000 + "a",
        "f(" * 150 + "a" + ")" * 150,
        "a" + " + a" * 5000,
        "case " + "when a then b " * 500 + "end",
    ],
    ids=["brackets", "not", "calls", "sum", "case"],
)
def test_nesting_past_the_limit_is_refused(text):
    assert "levels deep" in failure(parse_condition, text).message


def test_an_operand_that_doubles_at_each_level_is_refused():
    assert "many times over" in failure(parse_condition, "f(" * 20 + "a" + " between 1 and 2)" * 20).message


def test_long_lists_are_not_nesting():
    parse_condition(" or ".join(f"a == {n}" for n in range(1000)))
    parse_condition(f"str:lower(json:getString(a, 'b')) in ({', '.join(map(str, range(1000)))})")
    parse("from S[" + "f(" * limits.MAX_NESTING + "a" + ")" * limits.MAX_NESTING + "] insert into X")


def test_size_past_the_limit_is_refused(tmp_path):
    (tmp_path / "t.sql").write_text(" " * (limits.MAX_CHARACTERS + 1))
    assert "longer than" in failure(parse_file, tmp_path / "t.sql").message
    assert "longer than" in failure(parse, "@a('" + "${V}" * 2000 + "')", "t", {"V": "x" * 1000}).message


def test_parse_tables_are_kept_only_where_no_other_user_can_write(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert grammar.cache_file("a").parent == tmp_path / "headrace"
    assert grammar.cache_file("a") != grammar.cache_file("b")
    (tmp_path / "headrace").chmod(0o777)
    assert grammar.cache_file("a") is None
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert grammar.cache_file("a") is None


def test_damaged_parse_tables_are_built_again(tmp_path, monkeypatch):
    file, tables = tmp_path / "tables", grammar._Tables([], {"A": "a"}, [], {}, {}, {})
    monkeypatch.setattr(grammar, "cache_file", lambda text: file)
    monkeypatch.setattr(grammar, "_build", lambda text: tables)
    load = grammar.grammar.__wrapped__
    load()
    whole = file.read_bytes()
    file.write_bytes(whole.replace(b"A", b"B"))

    assert load().spellings == {"A": "a"}
    assert file.read_bytes() == whole
