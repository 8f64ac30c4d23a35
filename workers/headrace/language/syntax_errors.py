"""Words the error for a lexeme that can't stand where it does."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from headrace.errors import ProgramError
from headrace.language.durations import UNITS, UNITS_HINT
from headrace.language.keywords import END
from headrace.language.lexer import Lexeme, Lexer
from headrace.language.window_spellings import window_hint

_STATEMENT_OPENERS = {"create", "define", "insert", "update", "delete", "partition", "@"}
_CLAUSE_OPENERS = {"from", "select", "insert", "into", "group", "having", "where", "on", "as"}
_DESCRIPTIONS = {
    "NAME": "a name",
    "STRING": "a string",
    "INTEGER": "a whole number",
    "NUMBER": "a number",
    "UNIT": "a unit of time",
    "SCRIPT": "a body in `{ }`",
    "SQL": "a query",
    END: "the end",
}
_OPERATORS = {"+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=", "=", "<>", "is", "in", "not", "like"}
_OPERATORS |= {"between", "and", "or", "ilike", "||", "^", "::", "~", "~*", "!~", "!~*", "->", "->>", "at", "filter"}
_OPERATORS |= {"&", "|", "**", "//", "similar"}
_PHRASES = ("_IS_DISTINCT", "_WITHIN_GROUP")
_AFTER_AN_INPUT = ("select", "window", "where", "group", "having", "insert", "join")
_LIKELIEST = (";", "create", "define", "select", "from", "insert", "window", "join", "group", "having", "as", ",")
_MOST_LISTED = 9


def unexpected(
    lexer: Lexer, lexemes: Sequence[Lexeme], index: int, terminals: set[str], spellings: Mapping[str, str]
) -> ProgramError:
    """`terminals` are those that could have come at `lexemes[index]`, which may be past the end."""
    expected = {spellings.get(terminal, terminal) for terminal in terminals if not terminal.startswith(_PHRASES)}
    if [lexeme.value.lower() for lexeme in lexemes[max(0, index - 3) : index - 1]] == [",", "from"]:
        # The parser has taken `from` for a field, and the input for its alias.
        span = lexer.span(lexemes[index - 1].start, lexemes[index - 1].end)
        return ProgramError("expected `,` or `as` before this name", "remove the comma before `from`", span)
    # Always the text as written: a lexeme's value may have come from a secret.
    written = [lexer.text[lexeme.start : lexeme.end] for lexeme in lexemes[max(0, index - 2) : index + 1]]
    if index == len(lexemes):
        end = lexemes[-1].end if lexemes else 0
        message = f"expected {_listed(expected)}, but the text ends here"
        hint = "a `partition` block closes with `end`" if "end" in expected else "finish the statement"
        return ProgramError(message, hint, lexer.span(end, end + 1))
    *before, found = written
    shown = found if len(found) <= 40 and "\n" not in found else found.partition("\n")[0][:37] + "..."
    return ProgramError(
        f"expected {_listed(expected)}, but found `{shown}`",
        _foreign_window(lexemes, index) or _hint(found, before, expected),
        lexer.span(lexemes[index].start, lexemes[index].end),
    )


def _foreign_window(lexemes: Sequence[Lexeme], index: int) -> str | None:
    """The cure for `FROM TUMBLE(`, `FROM TABLE(TUMBLE(` and `WINDOW TUMBLING (SIZE 1`."""
    words = [lexeme.value.lower() for lexeme in lexemes[max(0, index - 4) : index + 2]]
    match words:
        case [*_, "from" | "join", "table", "(", name] | [*_, "from" | "join", name, "(", _]:
            return window_hint(name)
        case ["window", name, "(", "size", *_]:
            return window_hint(name)
    return None


def _listed(expected: set[str]) -> str:
    if {"case", "NAME"} <= expected:
        rest = [f"`{word}`" for word in (")", "when") if word in expected]
        return " or ".join(["an expression", *rest])
    phrases = []
    if "between" in expected and "or" in expected:
        phrases.append("an operator")
        expected = expected - _OPERATORS - {".", "(", "[", ":", "UNIT"}
    if "NAME" in expected:
        expected = expected - {"#", "!", "global", "local"}
    if expected >= _STATEMENT_OPENERS and "(" in expected:
        return "`(` or a statement"
    if ";" in expected:
        expected = expected - {END}
    phrases += [description for terminal, description in _DESCRIPTIONS.items() if terminal in expected]
    likeliest = [word for word in _LIKELIEST if word in expected]
    phrases += [f"`{word}`" for word in likeliest + sorted(expected - _DESCRIPTIONS.keys() - set(likeliest))]
    if len(phrases) > _MOST_LISTED:
        phrases = [*phrases[: _MOST_LISTED - 1], "another clause"]
    return phrases[0] if len(phrases) == 1 else f"{', '.join(phrases[:-1])} or {phrases[-1]}"


def _sql_habit(previous: str, word: str, expected: set[str]) -> str | None:
    """The cure for what other dialects of SQL allow."""
    if word == "as" and {")", ",", "between"} <= expected:
        return "a `)` may be missing before it; to change a type, write `CAST(x AS long)`"
    if (previous, word) == ("!", "("):
        return "to negate a condition, write `not`"
    if word == "partition" and "insert" in expected:
        return "partitions do not nest; close the one before with `end`"
    return None


def _hint(found: str, before: list[str], expected: set[str]) -> str:
    word = found.lower()
    earlier, previous = ["", "", *(text.lower() for text in before)][-2:]
    keywords = [keyword for keyword in expected if keyword.isalpha() and keyword.islower()]
    if ";" in expected and word in _STATEMENT_OPENERS:
        return "end the statement before this one with `;`"
    if (earlier, previous) == ("delete", "from"):
        return "write `delete T on T.field == value`, with no `from` before the table"
    if "on" in expected and word == "where":
        return "this condition starts with `on`"
    if hint := _sql_habit(previous, word, expected):
        return hint
    if word == "into" or (earlier, previous) == ("into", "events"):
        return "write `insert into X`, or `insert all events into X`"
    if earlier == "," and previous in _CLAUSE_OPENERS:
        return f"remove the comma before `{previous}`"
    if previous == "," and word in (")", ";"):
        return "remove the comma before it"
    if word == "//" and expected & _STATEMENT_OPENERS:
        return "a comment starts with `--`, or is enclosed in `/* */`"
    if earlier == "!" and "." in expected:
        return "to negate a condition, write `not`"
    if word[0] in "'\"" and previous[-1:] == word[0]:
        return "a comma may be missing; strings have no escapes, so put text that holds a quote in the other quotes"
    if previous == ")" and expected == {"NAME"}:
        return "a named window needs its kind after the fields, as in `(a int) sliding_time(5 min)`"
    if word in UNITS and previous[:1].isdigit():
        return "a duration is made of whole numbers, as in `1 sec 500 millisec`"
    if word.isidentifier():
        if close := get_close_matches(word, keywords, n=1, cutoff=0.7):
            return f"did you mean `{close[0]}`?"
        # A misspelt word after an input is taken for its alias.
        if (
            "join" in expected
            and previous not in _AFTER_AN_INPUT
            and (close := get_close_matches(previous, _AFTER_AN_INPUT, 1, 0.7))
        ):
            return f"did you mean `{close[0]}` for `{previous}`?"
        if "UNIT" in expected and word not in _CLAUSE_OPENERS:
            return UNITS_HINT
        if {"STRING", "true"} <= expected and "NAME" not in expected:
            return f"put the value in quotes: '{found}'"
        if word == "select" and "update" in expected:
            return "a query needs a target, as in `insert into X select ... from ...`"
        if expected == {"select", "from"}:
            return "`select` may be missing before it"
        if "as" in expected and "," in expected:
            return "a comma or `as` may be missing before it"
    if "insert" in expected and "select" in expected and word == ";":
        return "a query needs a target, as in `insert into X`"
    if "from" in expected and word == ";":
        return "a query needs an input, as in `from S`"
    if closer := next((closer for closer in ")]" if closer in expected), None):
        return f"a `{closer}`{' or a comma' if ',' in expected else ''} may be missing before it"
    if expected >= _STATEMENT_OPENERS:
        return "a statement is a definition, a query or a partition, and a comment starts with `--`"
    return "look for a missing or an extra word just before it"
