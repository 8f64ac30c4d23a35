"""Code that finds, makes and drops a selector's groups. It leaves the one at hand in `group`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from headrace.codegen.context import StageContext
from headrace.codegen.module import Code
from headrace.operators.contracts import Aggregator
from headrace.operators.groups import TAIL, GroupLayout, Groups, OneGroup
from headrace.rows import WHOLE

Restore = Callable[[Code], None] | None


class Tail(NamedTuple):
    """Room in a key's entry for an inlined window: the text for a list, and where in it the room begins."""

    items: str
    start: int


class _EntryWriter:
    # The variable for the key's entry, and the test for one that release 0.1.0 stored.
    variable: str
    is_outdated: str

    def __init__(self, context: StageContext, layout: GroupLayout, restore: Restore, groups: OneGroup | Groups) -> None:
        self._context, self._layout, self._restore, self._operator = context, layout, restore, groups
        self._upgrade: str | None = None

    def load(self, code: Code) -> None:
        self._fetch(code)
        if self._layout.is_revised:
            if self._upgrade is None:
                self._upgrade = name = self._context.module.name("upgrade")
                self._context.later(lambda: self._write_upgrade(name))
            with code.block(f"if {self.is_outdated}"):
                code.line(f"{self._upgrade}(key)")

    def reset(self, code: Code) -> None:
        code.line(f"{self._method('reset')}(key, {self.variable})")

    def _fetch(self, code: Code) -> None:
        code.line(f"{self.variable} = {self._context.module.bind(self._operator.space.edit, 'groups')}[key]")

    def _write_upgrade(self, name: str) -> None:
        with self._context.module.function(name, "key", "goes on from an entry of release 0.1.0") as code:
            self._fetch(code)
            code.line(f"{self._method('migrate')}(key, {self.variable})")
            if self._layout.rebuilds and self._restore:
                self._restore(code)

    def _method(self, method: str) -> str:
        return self._context.module.bind(getattr(self._operator, method), method)


class OneGroupWriter(_EntryWriter):
    variable, is_outdated = "group", "group[0] is None"

    def __init__(self, context: StageContext, owner: str, layout: GroupLayout, restore: Restore) -> None:
        super().__init__(context, layout, restore, OneGroup(context.bind_operator(owner, "selector").context, layout))
        context.owners[owner].operators.append(self._operator)
        self.tail = Tail("group", len(layout.blank))

    def begin_afresh(self, code: Code) -> None:
        if self._layout.aggregators:
            code.line(f"group = {self._method('new_group')}()")
        else:
            code.line(f"group = [{', '.join(map(self._context.module.literal, self._layout.blank))}]")

    def end_afresh(self, code: Code) -> None:
        if any(type(each).release is not Aggregator.release for each in self._layout.aggregators.values()):
            code.line(f"{self._method('release')}(key, group)")

    def find(self, code: Code) -> None:
        """It is at hand already."""

    @contextmanager
    def each(self, code: Code) -> Iterator[None]:
        yield

    def drop(self, code: Code) -> None:
        self.reset(code)


class GroupsWriter(_EntryWriter):
    """The group's name is in `name`."""

    variable, is_outdated = "state", "state[-1] is None"
    tail = Tail(f"state[{TAIL}]", 0)

    def __init__(
        self, context: StageContext, owner: str, layout: GroupLayout, restore: Restore, ttl_ms: int | None
    ) -> None:
        binding = context.bind_operator(owner, "selector")
        self._groups, self._expires = Groups(binding.context, layout, ttl_ms), ttl_ms is not None
        super().__init__(context, layout, restore, self._groups)
        context.owners[owner].operators.append(self._groups)
        if self._expires:
            context.tick_silently(binding, self._groups)

    def prefetch_for(self, stream: str, name: str) -> None:
        self._context.prefetch_for(stream, name, lambda names: [self._groups.wanted(WHOLE, names)])

    def begin_afresh(self, code: Code) -> None:
        code.line(f"state = {self._method('new_state')}()")

    def end_afresh(self, code: Code) -> None:
        with code.block("if state[0] or state[1]" if self._layout.aggregators else "if state[1]"):
            self.reset(code)

    def find(self, code: Code) -> None:
        code.line(f"group = state[0].get(name) or {self._method('find')}(key, state, name)")
        if self._expires:
            code.line(f"{self._method('touch')}(key, state, name, group, now)")

    @contextmanager
    def each(self, code: Code) -> Iterator[None]:
        with code.block(f"for _, group in {self._method('items')}(key, state)"):
            yield

    def drop(self, code: Code) -> None:
        drop = f"{self._method('drop')}(key, state, name)"
        if self._layout.aggregators or self._expires:
            code.line(drop)
        else:
            with code.block("if state[0].pop(name, None) is None"):
                code.line(drop)
