"""The definitions and queries that were typed so far. Together they are always a valid topology."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

from headrace.cli.loading import checked, warn
from headrace.cli.shell.statements import names_in, split_statements, without_ending
from headrace.errors import HeadraceError, Span, did_you_mean
from headrace.language import parse, parse_file, tree
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.model import Topology
from headrace.plan.secrets import concealing

# What errors call the statement that was typed.
PROMPT: Final = "<prompt>"
_GAP: Final = "\n\n"


@dataclass(frozen=True)
class Entry:
    text: str
    # Where the text begins in what the user wrote.
    place: Span = field(compare=False)
    # The names that it defines, and those that it fills or indexes.
    defines: frozenset[str] = frozenset()
    feeds: frozenset[str] = frozenset()


def _entry(text: str, place: Span) -> Entry:
    statements = parse(text, place.file).statements
    feeds = frozenset(name for statement in statements for name in _fed_by(statement))
    names = (getattr(one, "name", None) for one in statements if not isinstance(one, tree.IndexDefinition))
    defines = frozenset(name.text for name in names if name)
    return Entry(f"{without_ending(text)};", place, defines, feeds)


def _entries_of(file: Span) -> Iterator[Entry]:
    end = 0
    for text in split_statements(file.text):
        start = file.text.index(text, end)
        yield _entry(text, replace(file, start=start, end=(end := start + len(text))))


def _fed_by(statement: tree.Statement) -> Iterator[str]:
    if isinstance(statement, tree.IndexDefinition):
        yield statement.table.text
    for query in statement.queries if isinstance(statement, tree.Partition) else (statement,):
        if isinstance(query, tree.Query) and query.action.target:
            yield query.action.target.text


class Workspace:
    def __init__(self, imports: Sequence[str], topic_prefix: str) -> None:
        self.imports, self.topic_prefix = imports, topic_prefix
        # None while it holds no statement.
        self.topology: Topology | None = None
        self._entries: list[Entry] = []
        self._name = "shell"
        # Those that it was read from or saved to, and so may replace.
        self._files: set[Path] = set()

    @property
    def text(self) -> str:
        return _joined(self._entries)

    def open(self, file: Path) -> None:
        self._name = str(file)
        self._become(list(_entries_of(parse_file(file).span)))
        self._files.add(file.resolve())

    def add(self, statement: str) -> list[str]:
        """Returns the names that it defines or fills. A definition takes the place of an earlier one of its name."""
        new = _entry(statement, Span(PROMPT, statement, 0, len(statement)))
        entries = [new if one.defines == new.defines and new.defines else one for one in self._entries]
        self._become(entries if new in entries else [*entries, new])
        return sorted(new.defines | new.feeds)

    def drop(self, name: str) -> None:
        """With the queries that fill it."""
        kept = [one for one in self._entries if name not in one.defines | one.feeds]
        if len(kept) == len(self._entries):
            known = [name for one in self._entries for name in one.defines | one.feeds]
            raise HeadraceError(f"there is no `{name}`", did_you_mean(name, known))
        try:
            self._become(kept)
        except HeadraceError as error:
            raise HeadraceError(f"`{name}` is still in use", "drop what reads it first", error.span) from None

    def needed_for(self, query: str, more: Entry | None = None, sorted_view: str | None = None) -> Topology:
        """Only what the query depends on, so that no other topic is read. `more` is added to it."""
        wanted, left = names_in(query), self._entries
        while found := [one for one in left if _is_needed(one, wanted, query)]:
            left = [one for one in left if one not in found]
            wanted = wanted.union(*(names_in(one.text) for one in found))
        needed = [one for one in self._entries if one not in left]
        return self._load([*needed, more] if more else needed, sorted_view)

    def save(self, file: Path) -> None:
        if self.topology is None:
            raise HeadraceError("there is nothing to save yet", "define a source first")
        if file.exists() and file.resolve() not in self._files:
            raise HeadraceError(f"{file} exists already", "choose another name")
        file.write_text(self.text, encoding="utf-8")
        self._files.add(file.resolve())

    def _become(self, entries: list[Entry]) -> None:
        has_statement = any(one.defines or one.feeds for one in entries)
        topology = self._load(entries) if has_statement else None
        for warning in topology.warnings if topology else ():
            if not (self.topology and warning in self.topology.warnings):
                warn(self._placed_warning(warning, entries))
        self._entries, self.topology = entries, topology

    def _load(self, entries: Sequence[Entry], sorted_view: str | None = None) -> Topology:
        text = _joined(entries)
        try:
            topology = checked(
                load_text(text, self._name, self.imports, topic_prefix=self.topic_prefix, sorted_view=sorted_view)
            )
            with concealing(topology.variables):
                split(topology)
        except HeadraceError as error:
            if error.span and error.span.text == text:
                error.span = _as_written(error.span, entries)
            raise
        return topology

    def _placed_warning(self, warning: str, entries: Sequence[Entry]) -> str:
        if not (found := re.match(rf"{re.escape(self._name)}:(\d+):", warning)):
            return warning
        text = _joined(entries)
        start = sum(len(line) + 1 for line in text.split("\n")[: int(found[1]) - 1])
        span = _as_written(Span(self._name, text, start, start), entries)
        return f"{span.file}:{span.line}:{warning[found.end() :]}"


def _as_written(span: Span, entries: Sequence[Entry]) -> Span:
    """A stretch of the joined entries, as one of the file or the typed statement that it came from."""
    start = span.start
    for entry in entries:
        if start < (length := len(entry.text) + len(_GAP)):
            at = min(entry.place.start + start, entry.place.end)
            return replace(entry.place, start=max(0, at), end=max(0, at + span.end - span.start))
        start -= length
    return span


def _is_needed(entry: Entry, wanted: set[str], query: str) -> bool:
    """An app's annotation always is. A fault stream is filled by all that read its stream."""
    names = {name.lower() for name in entry.defines | entry.feeds}
    return not names or not names.isdisjoint(wanted) or "@app" in entry.text.lower() or "!" in query.replace("!=", "")


def _joined(entries: Sequence[Entry]) -> str:
    return "".join(one.text + _GAP for one in entries).removesuffix("\n")
