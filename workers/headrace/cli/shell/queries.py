"""Runs a SELECT that names no target: on a stream until Ctrl-C, and on a table or a view once."""

import re
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Final, NamedTuple

from headrace.cli.inputs import Rejections
from headrace.cli.output import Format, Shown, printer_for
from headrace.cli.previewing import watch
from headrace.cli.results import Results
from headrace.cli.shell.statements import code_of, is_sorted, names_in, without_ending
from headrace.cli.shell.ways import Way, is_of_event_language, treats_each_row_alone
from headrace.cli.shell.workspace import PROMPT, Entry, Workspace
from headrace.connectors.kafka.browser import Browser
from headrace.deployment.query import Answer, run_query
from headrace.errors import ProgramError, Span
from headrace.load import load_on_demand
from headrace.plan.distribute import split
from headrace.plan.model import OnDemand, Topology
from headrace.plan.secrets import concealing
from headrace.runtime.settings import Settings

_EMIT_CHANGES: Final = re.compile(r"\s+emit\s+changes\b(?=\s*(limit\s+\d+)?\Z)", re.IGNORECASE)
_LIMIT: Final = re.compile(r"\s+limit\s+([1-9]\d{0,11})\Z", re.IGNORECASE)
_WEIGHT: Final = "`weight` 1 adds a row, and -1 takes one back. SET FOLLOW off prints only the final rows"

# Gives the statement that keeps a query's rows under a name.
Keeping = Callable[[str], str]


class Deployed(NamedTuple):
    """An app whose workers keep their state in Redis."""

    topology: Topology
    name: str
    redis_url: str


class _Query(NamedTuple):
    typed: str
    # Without the parts that the shell itself carries out.
    text: str
    # Of its result.
    name: str


@dataclass
class Queries:
    workspace: Workspace
    kafka: Browser
    settings: Settings
    format: Format | None
    deployed: Deployed | None
    follows: bool = True
    last: Keeping | None = None
    _has_explained_weight: bool = False

    def run(self, statement: str) -> None:
        typed = code_of(statement)
        text, changes = _EMIT_CHANGES.subn("", without_ending(typed))
        if (topology := self.workspace.topology) is None:
            raise ProgramError("nothing is defined yet", "see the topics with SHOW TOPICS, and read one with INFER")
        if not changes and self._answers_on_demand(text):
            self.last = partial(Way.VIEW.statement, text)
            return
        named = names_in(text)
        stored = (*topology.tables, *topology.views, *topology.aggregations, *topology.windows)
        reads_stream = any(name.lower() in named for name in topology.streams if name not in topology.views)
        is_of_state = not (changes or reads_stream) and any(name.lower() in named for name in stored)
        # A LIMIT with no ORDER BY says how much to print. An event query would apply it to each chunk.
        limit = None if is_sorted(text) else _LIMIT.search(text)
        query = _Query(typed, text[: limit.start()] if limit else text, self.unused_name(text))
        way, planned = self._plan(query, is_of_event_language(query.text, topology))
        self.last = partial(way.statement, query.text)
        self._watch(query, planned, self.follows and not is_of_state, int(limit[1]) if limit else None)

    def _plan(self, query: _Query, is_for_events: bool) -> tuple[Way, Topology]:
        if is_for_events:
            return Way.EVENTS, self._load(query, Way.EVENTS)
        try:
            return Way.VIEW, self._load(query, Way.VIEW)
        except ProgramError:
            # An event query can do some things that a view can't, such as call `now()` or search a database.
            with suppress(ProgramError):
                if treats_each_row_alone(query.text, planned := self._load(query, Way.EVENTS), query.name):
                    return Way.EVENTS, planned
            raise

    def _load(self, query: _Query, way: Way, sorted_view: str | None = None) -> Topology:
        statement = way.statement(query.text, query.name)
        # The query has a line of its own, first or last.
        start = 0 if statement.startswith(query.text) else statement.index("\n") + 1
        place = Span(PROMPT, query.typed, -start, len(query.typed))
        return self.workspace.needed_for(query.text, Entry(statement, place), sorted_view)

    def _watch(self, query: _Query, topology: Topology, follows: bool, most_rows: int | None) -> None:
        is_final, told = False, "an event query"
        if view := topology.views.get(query.name):
            # Only the end of the topics settles the place of a sorted row, or the value of one that can change.
            is_final = is_sorted(query.text) if view.adds_only else bool(most_rows) or not follows
            told = "a view, on what the topics hold now" if is_final or not follows else "a view"
            if is_final and is_sorted(query.text) and not view.order:
                topology = self._load(query, Way.VIEW, sorted_view=query.name)
            if not (is_final or view.adds_only or self._has_explained_weight):
                told += f". {_WEIGHT}"
                self._has_explained_weight = True
        print(f"running as {told}", file=sys.stderr)
        results = Results(topology, printer_for(self.format), final=is_final, most_final_rows=most_rows)
        with concealing(topology.variables):
            shown, follows = [query.name], follows and not is_final
            watch(
                topology, shown, self.kafka, self.settings, results, Rejections(), follows=follows, most_rows=most_rows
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
