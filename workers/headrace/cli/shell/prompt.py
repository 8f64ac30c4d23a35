"""The shell's prompt, with history and completion."""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Final

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

from headrace.cli.loading import warn
from headrace.cli.shell.commands import Shell
from headrace.cli.shell.statements import COMMANDS, is_complete, split_statements
from headrace.cli.terminal import unescaped
from headrace.discovery.source import name_text
from headrace.errors import HeadraceError, holds_secret
from headrace.plan.expressions import Type

_KEYWORDS: Final = (
    *("SELECT", "FROM", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", "JOIN", "WINDOW", "EMIT CHANGES"),
    *("CREATE", "SOURCE", "STREAM", "SINK", "TABLE", "VIEW", "WITH", "INSERT INTO", "TUMBLING_TIME", "SLIDING_TIME"),
    *("TOPOLOGY", "START", "FOLLOW", "FORMAT", *map(str.upper, COMMANDS)),
)
_TOPIC: Final = re.compile(r"(?:^\W*infer\s+(?:table\s+)?|topic\s*=\s*')([\w.-]*)\Z", re.IGNORECASE)
_RELATION: Final = re.compile(r"\b(?:from|join|into|describe|drop)\s+(`?[\w.-]*)\Z", re.IGNORECASE)
_WORD: Final = re.compile(r"(`?[\w.]*)\Z")


class _Names(Completer):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.current_line_before_cursor[-200:]
        names: Iterable[str]
        if found := _TOPIC.search(before):
            names = self._topics
        elif found := _RELATION.search(before):
            names = [name_text(name) for name, _, _ in self._shell.relations()]
        else:
            found, fields = _WORD.search(before), (one for _, _, own in self._shell.relations() for one in own)
            names = [*(path for one in fields for path in _paths(one.name, one.type)), *_KEYWORDS]
        typed = found[1] if found else ""
        for name in dict.fromkeys(names):
            if name.lstrip("`").lower().startswith(typed.lstrip("`").lower()):
                yield Completion(name, -len(typed))

    @cached_property
    def _topics(self) -> list[str]:
        return self._shell.topics()


def _paths(name: str, type: Type) -> Iterator[str]:
    yield name_text(name)
    for member, inner in type.members:
        yield from (f"{name_text(name)}.{path}" for path in _paths(member, inner))


class _DiscreetHistory(FileHistory):
    """A statement with a password is remembered for this run only."""

    def store_string(self, string: str) -> None:
        if not holds_secret(string):
            super().store_string(string)


def _history(file: Path) -> History:
    try:
        file.touch(mode=0o600)
        file.open("a").close()
    except OSError as error:
        warn(f"the history is not kept: {error}")
        return InMemoryHistory()
    return _DiscreetHistory(file)


def _enter_ends_a_statement() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    return keys


def converse(shell: Shell, history: Path) -> None:
    prompt = PromptSession[str](
        "headrace> ",
        multiline=True,
        prompt_continuation="     ...> ",
        key_bindings=_enter_ends_a_statement(),
        history=_history(history),
        completer=_Names(shell),
        complete_while_typing=False,
        # Results may go to a file.
        output=create_output(unescaped(sys.stderr)),
    )
    print("End a query with `;`. HELP lists the commands, Tab completes, and Ctrl-D leaves.", file=sys.stderr)
    while True:
        try:
            if not all(map(shell.execute, split_statements(prompt.prompt()))):
                return
        except EOFError:
            return
        except KeyboardInterrupt:
            continue
        except HeadraceError as error:
            print(error.render(), file=sys.stderr)
        except BrokenPipeError:
            raise
        except OSError as error:
            print(f"error: {error}", file=sys.stderr)
