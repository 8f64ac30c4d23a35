"""Cuts a program into lexemes and fills in `${NAME}`. It does not know which words are keywords."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from headrace.errors import ProgramError, Span
from headrace.language import limits, view_text


class Lexeme(NamedTuple):
    """`start` and `end` are places in the text as written, so those of a variable's value cover `${NAME}`."""

    kind: str  # "word", "symbol", or the terminal: NAME (in backticks), STRING, INTEGER, NUMBER, SCRIPT or SQL.
    value: str
    start: int
    end: int


# As in a shell, `${NAME:-text}` gives the text where the variable is unset or empty.
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_.]*+)(?::-([^{}\n]*+))?\}")
_LEXEME = re.compile(
    r"""
      (?P<skip>     (?: [\s\u200b\ufeff]+ | --[^\n]* | /\*.*?(?:\*/|\Z) ) )
    | (?P<variable> (?: \w*+ \$\{[A-Za-z_][A-Za-z0-9_.]*+ (?::-[^{}\n]*+)? \} )+ \w* )
    | (?P<word>     [A-Za-z_][A-Za-z0-9_]* )
    | (?P<NUMBER>   (?: \d++\.(?!\.)\d*+ | \.\d++ ) (?:[eE][-+]?\d++)? (?:[fFdD](?!\w))?
                  | \d++ (?: [eE][-+]?\d++ (?:[fFdD](?!\w))? | [fFdDlL](?!\w) ) )
    | (?P<INTEGER>  \d+ )
    | \"\"\" (?P<long_string> .*? ) \"\"\"
    | (?P<STRING>   '(?:[^'\n]|'')*+' | "(?!"")[^"\n]*" )
    | ` (?P<NAME>   [^`\n]+ ) `
    | (?P<symbol>   \.\.\. | ->>? | [<>=!]= | <> | \|\|? | &(?!&) | :: | // | \*\* | !?~\*?
                  | [-+*/%^<>=()\[\],;:.@\#!?] )
    | (?P<SCRIPT>   \{ )
    """.replace(r"\s", r"\s\xa0\u2000-\u200a\u202f\u3000"),
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_QUOTED_IN_SCRIPT = r"""\\. | \"\"\".*?\"\"\" | '''.*?''' | "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])*+' | [{}]"""
_ADVICE = {
    "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u00b4": "a word processor may have changed it; type ' or \" instead",
    "\u2013\u2014\u2212": "a word processor may have changed it; type - for minus, or -- to start a comment",
    "&": "write `and`",
    "$": "a variable is written ${NAME}, and a JSON path goes in quotes",
    "\\": "strings have no escapes; write a quote twice, or use the other kind of quotes",
    "}": "it closes no `{`",
    "\0": "save the file as UTF-8 text",
}


class Lexer:
    """With no `environment`, `${NAME}` in a string is ordinary text."""

    def __init__(self, text: str, file: str, environment: Mapping[str, str] | None) -> None:
        self.text = text
        self.file = file
        self.environment = environment
        self.variables: dict[str, str] = {}
        # By where a view's query starts: places in it once it is filled in, each with its place in `text`.
        self.anchors: dict[int, list[tuple[int, int]]] = {}
        self._size = len(text)

    def span(self, start: int, end: int) -> Span:
        return Span(self.file, self.text, start, end)

    def lexemes(self) -> list[Lexeme]:
        found: list[Lexeme] = []
        position = 0
        awaits_query = False
        while position < len(self.text):
            match = _LEXEME.match(self.text, position)
            if match is None:
                raise self._stray(position)
            kind, value = _read(match)
            end = match.end()
            if kind == "variable":
                found.extend(self._lexemes_of_variable(position, end))
            elif kind == "SCRIPT":
                # The language is four lexemes back: `[python] return int {`.
                end = self._end_of_script(position, language=found[-4].value if len(found) > 3 else "")
                found.append(Lexeme(kind, self.text[position + 1 : end - 1], position, end))
            elif kind in ("STRING", "NAME"):
                # Filled in after the quotes are found, so no value can end its string.
                found.append(Lexeme(kind, self.fill(value, position, end), position, end))
            elif kind != "skip":
                found.append(Lexeme(kind, value, position, end))
            if kind == "word" and value.lower() == "view":
                words = [lexeme.value.lower() if lexeme.kind == "word" else "" for lexeme in found[-5:]]
                awaits_query |= view_text.opens_view(words)
            elif awaits_query and (kind, value.lower()) in (("word", "as"), ("symbol", ";")):
                awaits_query = False
                if kind == "word":
                    found.append(query := self._query(end))
                    end = query.end
            position = end
        return found

    def _query(self, start: int) -> Lexeme:
        parts, size, end = [], 0, start
        anchors = self.anchors[start] = []
        for kind, begin, end in view_text.pieces(self.text, start):
            text = self.text[begin:end]
            if kind == "quoted":
                # No value can end its string.
                quote = text[0]
                text = quote + self.fill(text[1:-1], begin, end).replace(quote, quote * 2) + quote
            elif kind == "variable":
                text = self.fill(text, begin, end)
            anchors.append((size, begin))
            parts.append(text)
            size += len(text)
        return Lexeme("SQL", "".join(parts), start, end)

    def fill(self, text: str, start: int, end: int) -> str:
        environment = self.environment
        if environment is None:
            return text

        def value_of(match: re.Match[str]) -> str:
            name, default = match.groups()
            if default is not None and not environment.get(name):
                return default
            if name not in environment:
                place = self.text.find(match[0], start, end)
                raise ProgramError(
                    f"the environment variable `{name}` is not set",
                    f"set it first, as in `export {name}=...`",
                    self.span(place, place + len(match[0])),
                )
            self.variables[name] = environment[name]
            self._size += len(environment[name])
            if self._size > limits.MAX_CHARACTERS:
                raise limits.too_large(self.file)
            return environment[name]

        return _VARIABLE.sub(value_of, text)

    def _lexemes_of_variable(self, start: int, end: int) -> Iterator[Lexeme]:
        text = self.fill(self.text[start:end], start, end)
        position = 0
        while position < len(text):
            match = _LEXEME.match(text, position)
            if match is None or match.lastgroup in ("variable", "SCRIPT"):
                raise ProgramError(
                    f"the value of `{self.text[start:end]}` is not part of a program",
                    "if it is text, put the variable in quotes",
                    self.span(start, end),
                )
            if match.lastgroup != "skip":
                yield Lexeme(*_read(match), start, end)
            position = match.end()

    def _end_of_script(self, start: int, language: str) -> int:
        comment = r"\#[^\n]*" if language.lower() == "python" else r"//[^\n]*"
        depth = 0
        for match in re.compile(f"{comment} | {_QUOTED_IN_SCRIPT}", re.VERBOSE | re.DOTALL).finditer(self.text, start):
            depth += (match[0] == "{") - (match[0] == "}")
            if depth == 0:
                return match.end()
        raise ProgramError("this `{` is never closed", "end the function's body with `}`", self.span(start, start + 1))

    def _stray(self, position: int) -> ProgramError:
        character = self.text[position]
        span = self.span(position, position + 1)
        if self.text.startswith('"""', position):
            return ProgramError("this string is never closed", 'end it with """', self.span(position, position + 3))
        if character in "'\"":
            hint = f'end it with {character}; a string of several lines goes in """triple quotes"""'
            return ProgramError("this string is not closed on its line", hint, span)
        if character == "`":
            return ProgramError("this name is empty or not closed on its line", "write it as `a name`", span)
        name = unicodedata.name(character, f"U+{ord(character):04X}").lower()
        shown = f"{character} ({name})" if character.isprintable() else f"({name})"
        advice = next((advice for characters, advice in _ADVICE.items() if character in characters), None)
        if character.isalpha():
            advice = "put a name with letters outside A to Z in backticks"
        return ProgramError(f"unexpected character {shown}", advice or "remove it, or put it in quotes", span)


def _read(match: re.Match[str]) -> tuple[str, str]:
    """A match's kind and its value, without quotes."""
    kind = match.lastgroup or ""
    if kind == "long_string":
        return "STRING", match[kind]
    if kind == "STRING":
        return kind, match[kind][1:-1].replace("''", "'") if match[kind][0] == "'" else match[kind][1:-1]
    return kind, match[kind]
