"""Runs a SELECT that names no target: on a stream until Ctrl-C, and on a table or a view once."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Final, NamedTuple

from headrace.cli.inputs import Rejections
from headrace.cli.output import Format, Shown, printer_for
from headrace.cli.previewing import watch
from headrace.cli.results import Results
from headrace.cli.shell.statements import code_of, names_in, without_ending
from headrace.cli.shell.workspace import Workspace
from headrace.connectors.kafka.browser import Browser
from headrace.deployment.query import Answer, run_query
from headrace.discovery.source import name_text
from headrace.errors import HeadraceError, ProgramError
from headrace.load import load_on_demand
from headrace.plan.distribute import split
from headrace.plan.model import OnDemand, Topology
from headrace.plan.secrets import concealing
from headrace.runtime.settings import Settings

_EMIT_CHANGES: Final = re.compile(r"\s+emit\s+changes\b(?=\s*(limit\s+\d+)?\Z)", re.IGNORECASE)
_ORDER_BY: Final = re.compile(r"\border\s+by\b", re.IGNORECASE)
_LIMIT: Final = re.compile(r"\s+limit\s+([1-9]\d{0,11})\Z", re.IGNORECASE)

# Gives the statement that keeps a query's rows under a name.
Keeping = Callable[[str], str]


class Deployed(NamedTuple):
    """An app whose workers keep their state in Redis."""

    topology: Topology
    name: str
    redis_url: str


@dataclass
class Queries:
    workspace: Workspace
    kafka: Browser
    settings: Settings
    format: Format | None
    deployed: Deployed | None
    follows: bool = True
    last: Keeping | None = None

    def run(self, statement: str) -> None:
        text, changes = _EMIT_CHANGES.subn("", without_ending(code_of(statement)))
        if (topology := self.workspace.topology) is None:
            raise HeadraceError("nothing is defined yet", "see the topics with SHOW TOPICS, and read one with INFER")
        named = names_in(text)
        stored = (*topology.tables, *topology.views, *topology.aggregations, *topology.windows)
        reads_stream = any(name.lower() in named for name in topology.streams if name not in topology.views)
        is_of_state = not reads_stream and any(name.lower() in named for name in stored)
        if not changes and self._answers_on_demand(text):
            self.last = _as_view(text)
        elif is_of_state and not changes:
            self._watch(text, [_as_view(text)], is_final=True)
        else:
            # Nobody types a LIMIT or an ORDER BY at a prompt to cut or sort each chunk of a stream.
            is_ordered = bool(_ORDER_BY.search(text))
            limit = None if is_ordered else _LIMIT.search(text)
            text = text[: limit.start()] if limit else text
            ways = [_as_view(text), _as_query(text)]
            if not (is_of_state or is_ordered):
                ways.reverse()
            self._watch(text, ways, most_rows=int(limit[1]) if limit else None)

    def _watch(self, text: str, ways: list[Keeping], *, is_final: bool = False, most_rows: int | None = None) -> None:
        """It runs in the first of the ways that is valid."""
        name, errors = self.unused_name(text), []
        for way in ways:
            try:
                topology = self.workspace.needed_for(text, way(name))
                break
            except ProgramError as error:
                errors.append(error)
        else:
            raise errors[0]
        self.last = way
        results = Results(topology, printer_for(self.format), final=is_final)
        with concealing(topology.variables):
            follows = self.follows and not is_final
            watch(
                topology, [name], self.kafka, self.settings, results, Rejections(), follows=follows, most_rows=most_rows
            )

    def unused_name(self, text: str = "") -> str:
        name, taken = "Result", names_in(self.workspace.text + text)
        while name.lower() in taken:
            name += "_"
        return name

    def _answers_on_demand(self, text: str) -> bool:
        """False if it is no statement for `headrace query`."""
        if self.deployed and (request := self._request(text, self.deployed.topology)):
            self._print(self._from_redis(self.deployed, request))
            return True
        if not (self.workspace.topology and (request := self._request(text, self.workspace.topology))):
            return False
        topology = self.workspace.needed_for(text) if request.source else self.workspace.topology
        request = load_on_demand(text, topology, self.workspace.imports)
        nothing = Results(topology, printer_for(Format.json), final=False)
        with concealing(topology.variables):
            if preview := watch(topology, [], self.kafka, self.settings, nothing, Rejections(), follows=False):
                self._print(run_query(preview.plan, preview.settings.name, preview.hashes, request))
        return True

    def _request(self, text: str, topology: Topology) -> OnDemand | None:
        with suppress(ProgramError):
            request = load_on_demand(text, topology, self.workspace.imports)
            return None if request.action and request.action.verb != "return" else request
        return None

    def _from_redis(self, app: Deployed, request: OnDemand) -> Answer:
        from headrace.connectors.redis.hashes import RedisHashes

        with concealing(app.topology.variables), closing(RedisHashes(app.redis_url)) as hashes:
            return run_query(split(app.topology), app.name, hashes, request)

    def _print(self, answer: Answer) -> None:
        printer = printer_for(self.format)
        printer.writer(Shown(answer.fields))(answer.rows)
        printer.finish()


def _as_query(text: str) -> Keeping:
    if text[:4].lower() == "from":
        return lambda name: f"{text}\ninsert into {name_text(name)};"
    return lambda name: f"INSERT INTO {name_text(name)}\n{text};"


def _as_view(text: str) -> Keeping:
    return lambda name: f"CREATE VIEW {name_text(name)} AS\n{text};"
