"""Text to syntax tree, in one pass of Lark's LALR parser."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from lark import Token, UnexpectedToken

from headrace.errors import ProgramError
from headrace.language import limits, syntax_errors, tree
from headrace.language.build_program import ProgramBuilder
from headrace.language.grammar import grammar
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
    parser, terminals = grammar().parser(start), _terminals()
    stack = parser.state_stack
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
            parsed = parser.feed_token(token, is_end=index == len(lexemes))
        except UnexpectedToken:
            expected = terminals.expected(before)
            raise syntax_errors.unexpected(lexer, lexemes, index, expected, terminals.spellings) from None
    root = ProgramBuilder(lexer).build(parsed)
    limits.check_nesting(root, len(lexemes))
    return root


@cache
def _terminals() -> Terminals:
    return Terminals(grammar())
