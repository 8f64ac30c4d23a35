"""The LALR tables of `grammar.lark`. They take most of a second to build, so they are kept in the user's cache.

Lark's own cache decodes the table cell by cell, which is a fifth of the time of `headrace check`.
"""

import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import lark
from lark.grammar import Rule
from lark.parse_tree_builder import ParseTreeBuilder
from lark.parsers.lalr_analysis import IntParseTable, Reduce, Shift
from lark.parsers.lalr_parser_state import ParseConf, ParserState


class _Tables(NamedTuple):
    rules: list[Rule]
    # The text of each terminal, by its name.
    spellings: dict[str, str]
    # A step is a state to shift to or a rule to reduce by. For each state, the number of each symbol's step.
    steps: list[int | Rule]
    states: dict[int, dict[str, int]]
    start_states: dict[str, int]
    end_states: dict[str, int]


class Grammar:
    def __init__(self, tables: _Tables) -> None:
        steps = [(Shift if isinstance(step, int) else Reduce, step) for step in tables.steps]
        states = {
            state: dict(zip(row, map(steps.__getitem__, row.values()), strict=True))
            for state, row in tables.states.items()
        }
        self.spellings = tables.spellings
        self.table = IntParseTable(states, tables.start_states, tables.end_states)  # type: ignore[no-untyped-call]
        builder = ParseTreeBuilder(tables.rules, lark.Tree, propagate_positions=True, maybe_placeholders=True)  # type: ignore[no-untyped-call]
        self._callbacks = builder.create_callback()  # type: ignore[no-untyped-call]

    def parser(self, start: str) -> ParserState[int]:
        """A parser that is fed one token at a time."""
        no_lexer: Any = None
        return ParserState(ParseConf(self.table, self._callbacks, start), no_lexer)


@cache
def grammar() -> Grammar:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    if file := cache_file(text):
        # Whatever is wrong with the file, the tables are built again.
        with suppress(Exception):
            saved = file.read_bytes()
            if saved[:4] == _checksum(saved[4:]):
                return Grammar(pickle.loads(saved[4:]))
    tables = _build(text)
    if file:
        with suppress(OSError):
            file.write_bytes(_checksum(saved := pickle.dumps(tables)) + saved)
    return Grammar(tables)


def cache_file(text: str) -> Path | None:
    """None unless the folder is this user's alone: the file is a pickle, with which another user could plant code."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    is_shared = os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022)
    return None if is_shared else folder / f"grammar-{lark.__version__}-{_checksum(text.encode()).hex()}"


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(4)


def _build(text: str) -> _Tables:
    built = lark.Lark(text, parser="lalr", lexer="basic", start=["program", "on_demand", "condition"])
    table = built.parse_interactive(start="program").parser_state.parse_conf.parse_table
    numbers: dict[int | Rule, int] = {}
    states = {
        state: {symbol: numbers.setdefault(step, len(numbers)) for symbol, (_, step) in row.items()}
        for state, row in table.states.items()
    }
    spellings = {terminal.name: terminal.pattern.value for terminal in built.terminals}
    return _Tables(built.rules, spellings, list(numbers), states, table.start_states, table.end_states)
