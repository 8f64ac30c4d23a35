"""Carries out one statement of the shell."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Final

from headrace.cli.infer import definition_of
from headrace.cli.output import Format, Shown, printer_for
from headrace.cli.registry_options import RegistrySettings
from headrace.cli.shell.queries import Queries
from headrace.cli.shell.statements import as_command, code_of
from headrace.cli.shell.workspace import PROMPT, Workspace
from headrace.cli.start_option import start_choice
from headrace.cli.topics import print_topics
from headrace.connectors.kafka.browser import Browser
from headrace.discovery.inference import Wishes
from headrace.discovery.overview import is_internal
from headrace.discovery.source import name_text
from headrace.errors import HeadraceError, ProgramError, did_you_mean
from headrace.language import parse
from headrace.plan.expressions import Field, Type

HELP: Final = """\
SHOW TOPICS [text]               List the topics, with their size, rate and format
INFER [TABLE] topic [AS name]    Define a source, or a table, that reads a topic
SELECT ... FROM stream;          Run a query until Ctrl-C, or until its LIMIT. Standard SQL runs as a view
SELECT ... FROM table_or_view;   Print its rows. With EMIT CHANGES, follow them
KEEP name                        Add the last SELECT to the topology, under this name
CREATE ...;  INSERT INTO ...;    Add a definition or a query to the topology
LIST, DESCRIBE name, DROP name   List what is defined, show one's fields, or remove it
SHOW TOPOLOGY, SAVE file         Print the topology, or write it for `headrace worker`
SET START earliest|latest|time   Where queries begin in their topics
SET FOLLOW on|off                On: wait for more records, and print a view's changes, where `weight` 1 adds
                                 a row and -1 takes one back. Off: print a view's final rows, and stop
SET FORMAT table|json|csv        How rows are printed
EXIT                             Or Ctrl-D"""

_INPUT: Final = re.compile(r"""\b(?:from|join|(?:tumble|hop|session)\s*\()\s*["'`]?([\w.-]+)""", re.IGNORECASE)


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"`" else word


@dataclass
class Shell:
    workspace: Workspace
    queries: Queries
    kafka: Browser
    registry: RegistrySettings

    def execute(self, statement: str) -> bool:
        """Returns whether to go on."""
        if command := as_command(statement):
            if command[0] in ("exit", "quit"):
                return False
            self._obey(*command)
            return True
        try:
            if _is_bare_query(statement):
                self.queries.run(statement)
            elif code_of(statement) != ";":
                self._add(statement)
        except ProgramError as error:
            raise self._for_unread_topic(error, statement) or error from None
        return True

    def topics(self) -> list[str]:
        """Without their prefix. None are known while Kafka is out of reach."""
        prefix = self.workspace.topic_prefix
        with suppress(HeadraceError):
            topics = self.kafka.partition_counts()
            return sorted(
                one.removeprefix(prefix) for one in topics if one.startswith(prefix) and not is_internal(one, topics)
            )
        return []

    def relations(self) -> Iterator[tuple[str, str, Sequence[Field]]]:
        """The name, kind and fields of all that a query can read."""
        if topology := self.workspace.topology:
            for name, stream in topology.streams.items():
                if view := topology.views.get(name):
                    yield name, "view", view.fields
                elif name.removesuffix(".feed") not in topology.tables:
                    yield name, "source" if stream.sources else "stream", stream.fields
            yield from ((name, "table", one.fields) for name, one in topology.tables.items())
            yield from ((name, "window", one.fields) for name, one in topology.windows.items())
            yield from ((name, "aggregation", one.fields) for name, one in topology.aggregations.items())

    def _for_unread_topic(self, error: ProgramError, statement: str) -> ProgramError | None:
        """A better error, if this one is about an input that is not defined."""
        span, defined = error.span, {name for name, _, _ in self.relations()}
        if span and span.file != PROMPT:
            return None
        for found in _INPUT.finditer(span.text if span else statement):
            name, is_meant = found[1], not span or (span.start <= found.end() and found.start() < span.end)
            if name in defined or not is_meant:
                continue
            if name in (topics := self.topics()):
                hint = f"run `INFER {name}` to define a source that reads it, or `INFER TABLE {name}` for a table"
                return ProgramError(f"`{name}` is a topic, and a query reads a source or a table", hint, span)
            if error.message == f"`{name}` is not defined":
                # The query was planned with only the definitions that it names.
                if meant := did_you_mean(name, defined):
                    return ProgramError(error.message, meant, span)
                close = get_close_matches(name, topics, n=1)
                hint = f"did you mean the topic `{close[0]}`? " if close else "SHOW TOPICS lists the topics. "
                return ProgramError(error.message, f"{hint}INFER defines a source that reads one", span)
        return None

    def _obey(self, word: str, rest: str) -> None:
        words = list(map(_unquoted, rest.split()))
        match word, *(one.lower() for one in words):
            case ("topics", *_) | ("show" | "list", "topics", *_):
                part, prefix = "".join(words[word != "topics" :]), self.workspace.topic_prefix
                print_topics(self.kafka, prefix, part, self.registry, self.queries.format, everything=False)
            case ("infer", _) | ("infer", _, "as", _):
                self._infer(words[0], words[-1], as_table=False)
            case ("infer", "table", _) | ("infer", "table", _, "as", _):
                self._infer(words[1], words[-1], as_table=True)
            case ("list",) | ("show" | "list", "streams" | "tables" | "views" | "sources"):
                self._print(["name", "kind"], [(name, kind) for name, kind, _ in self.relations()])
            case "show", "topology":
                print(self.workspace.text, end="")
            case "describe", _, *_:
                self._describe(_unquoted(rest))
            case "drop", "source" | "stream" | "table" | "view", _:
                self.workspace.drop(words[1])
            case "drop", _, *_:
                self.workspace.drop(_unquoted(rest))
            case "keep", _:
                self._keep(words[0])
            case "save", _, *_:
                self._save(Path(_unquoted(rest)).expanduser())
            case "set", name, _, *_:
                self._set(name, _unquoted(rest.split(maxsplit=1)[1].lstrip("= ")))
            case ("help", *_):
                print(HELP)
            case _:
                usage = [line.split("  ")[0] for line in HELP.splitlines() if word.upper() in line.split("  ")[0]]
                raise HeadraceError(
                    f"`{word} {rest}` is not a command".replace(" `", "`"), f"write {' or '.join(usage)}"
                )

    def _add(self, statement: str) -> None:
        names = self.workspace.add(statement)
        if readable := [name for name, _, _ in self.relations() if name in names]:
            _tell(f"added. To see its rows: SELECT * FROM {name_text(readable[0])};")

    def _infer(self, topic: str, name: str, *, as_table: bool) -> None:
        prefix = self.workspace.topic_prefix
        print(text := definition_of(self.kafka, prefix, topic, name, self.registry, Wishes(as_table=as_table)))
        self._add(text)

    def _describe(self, name: str) -> None:
        known = {own: fields for own, _, fields in self.relations()}
        if name not in known:
            raise HeadraceError(f"there is no `{name}`", did_you_mean(name, known) or "LIST shows what is defined")
        self._print(["field", "type"], [(field.name, field.type.value) for field in known[name]])

    def _keep(self, name: str) -> None:
        if self.queries.last is None:
            raise HeadraceError("there is no query to keep", "run a SELECT first")
        print(text := self.queries.last(name))
        self._add(text)

    def _save(self, file: Path) -> None:
        topology = self.workspace.topology
        # A topology of nothing but sources would do nothing.
        if self.queries.last and topology and not any(stream.sinks for stream in topology.streams.values()):
            with suppress(ProgramError):
                self._keep(self.queries.unused_name())
        self.workspace.save(file)
        _tell(f"saved. To run it: headrace worker {file} --brokers {self.kafka.brokers} --redis URL")

    def _set(self, name: str, value: str) -> None:
        queries = self.queries
        match name, value.lower():
            case "start", _:
                queries.settings = replace(queries.settings, start=start_choice(value))
            case "follow", "on" | "off":
                queries.follows = value.lower() == "on"
            case "format", "table" | "json" | "csv":
                queries.format = Format(value.lower())
            case _:
                raise HeadraceError(f"`{name}` can't be set to `{value}`", "HELP lists the settings")

    def _print(self, headings: list[str], rows: list[tuple[str, str]]) -> None:
        printer = printer_for(self.queries.format)
        printer.writer(Shown([Field(name, Type.STRING) for name in headings]))([(*row, 0) for row in rows])
        printer.finish()


def _is_bare_query(statement: str) -> bool:
    """The classic spelling starts with FROM whether or not it names a target."""
    code = code_of(statement).lower()
    if not code.startswith("from"):
        return code.startswith(("select", "with", "values", "("))
    try:
        parse(statement, "shell")
    except ProgramError:
        return "insert into" not in " ".join(code.split())
    return False
