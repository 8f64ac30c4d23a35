"""Text to syntax tree, in one pass of Lark's LALR parser."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from lark import Lark, Token, UnexpectedToken

from headrace.errors import ProgramError
from headrace.language import limits, syntax_errors, tree
from headrace.language.build_program import ProgramBuilder
from headrace.language.keywords import END, Terminals
from headrace.language.lexer import Lexer

# A level of nesting leaves a few states on the parser's stack.
_MAX_STACK = 6 * limits.MAX_NESTING


def parse(text: str, file: str = "<text>", environment: Mapping[str, str] | None = None) -> tree.Program:
    """Parse a topology. `${NAME}` is read from `environment`, by default that of the process."""
    program: tree.Program = _parse(text, file, os.environ if environment is None else environment, "program")
    return program


def parse_file(path: str | os.PathLike[str], environment: Mapping[str, str] | None = None) -> tree.Program:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limits.MAX_CHARACTERS + 1)
    except OSError as error:
        raise ProgramError(f"can't read {path}: {error.strerror}", "give the path of a topology file") from None
    except UnicodeDecodeError:
        raise ProgramError(f"{path} is not UTF-8 text", "save it again with the encoding UTF-8") from None
    return parse(text, str(path), environment)


def parse_on_demand(text: str) -> tree.OnDemand:
    """Parse one on-demand statement. It may come over the network, so it never sees the environment."""
    statement: tree.OnDemand = _parse(text, "<query>", None, "on_demand")
    return statement


def parse_condition(text: str) -> tree.Expression:
    """Parse an expression that a program holds in a string."""
    condition: tree.Expression = _parse(text, "<condition>", None, "condition")
    return condition


def _parse(text: str, file: str, environment: Mapping[str, str] | None, start: str) -> Any:
    if len(text) > limits.MAX_CHARACTERS:
        raise limits.too_large(file)
    lexer = Lexer(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), file, environment)
    lexemes = lexer.lexemes()
    lark, terminals = _grammar()
    parser = lark.parse_interactive(start=start)
    stack = parser.parser_state.state_stack
    for index in range(len(lexemes) + 1):
        if index < len(lexemes):
            _, value, begin, end = lexemes[index]
            token = Token(terminals.choose(stack, lexemes, index), value, start_pos=begin, end_pos=end)
            if len(stack) > _MAX_STACK:
                raise limits.too_deep(lexer.span(begin, end))
        else:
            token = Token(END, "")
        # Lark may reduce before it finds the fault, and then forgets some of what could have come.
        before = stack.copy()
        try:
            parsed = parser.feed_token(token)
        except UnexpectedToken:
            expected = terminals.expected(before)
            raise syntax_errors.unexpected(lexer, lexemes, index, expected, terminals.spellings) from None
    root = ProgramBuilder(lexer).build(parsed)
    limits.check_nesting(root, len(lexemes))
    return root


@cache
def _grammar() -> tuple[Lark, Terminals]:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    lark = Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["program", "on_demand", "condition"],
        propagate_positions=True,
        cache=_cache_file(grammar),
    )
    return lark, Terminals(lark)


def _cache_file(grammar: str) -> str | bool:
    """Where Lark keeps its tables, which take most of a second to build. It rebuilds a stale or damaged file.

    The file is a pickle, so Lark's own choice, the shared temporary folder, would let other users plant code. So
    would a folder that is not this user's alone.
    """
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return False
    is_shared = os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022)
    # Two releases on one machine would take turns to rebuild a file that they shared.
    return False if is_shared else str(folder / f"grammar-{crc32(grammar.encode()):08x}")
