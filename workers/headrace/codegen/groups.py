"""Code that finds, makes and drops a selector's groups. It leaves the one at hand in `group`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from headrace.codegen.context import StageContext
from headrace.codegen.module import Code
from headrace.operators.contracts import Aggregator
from headrace.operators.groups import TAIL, Groups, OneGroup
from headrace.rows import WHOLE


class Tail(NamedTuple):
    """Room in a key's entry for an inlined window: the text for a list, and where in it the room begins."""

    items: str
    start: int


class OneGroupWriter:
    def __init__(
        self, context: StageContext, owner: str, blank: Sequence[Any], called: Mapping[int, Aggregator]
    ) -> None:
        self._module, self._blank, self._called = context.module, blank, called
        self._group = OneGroup(context.bind_operator(owner, "selector").context, blank, called)
        context.owners[owner].operators.append(self._group)
        self.tail = Tail("group", len(blank))

    def load(self, code: Code) -> None:
        code.line(f"group = {self._module.bind(self._group.space.edit, 'groups')}[key]")

    def begin_afresh(self, code: Code) -> None:
        if self._called:
            code.line(f"group = {self._module.bind(self._group.new_group, 'new_group')}()")
        else:
            code.line(f"group = [{', '.join(map(self._module.literal, self._blank))}]")

    def end_afresh(self, code: Code) -> None:
        if any(type(aggregator).release is not Aggregator.release for aggregator in self._called.values()):
            code.line(f"{self._module.bind(self._group.release, 'release')}(key, group)")

    def find(self, code: Code) -> None:
        """It is at hand already."""

    @contextmanager
    def each(self, code: Code) -> Iterator[None]:
        yield

    def reset(self, code: Code) -> None:
        code.line(f"{self._module.bind(self._group.reset, 'reset')}(key, group)")

    def drop_if_empty(self, code: Code, counts_drift: bool, before: Callable[[], None]) -> None:
        # With drift it is empty only when it equals a new one, and then the store drops it.
        if not counts_drift:
            with code.block("if not group[0]"):
                before()
                self.reset(code)


class GroupsWriter:
    """The key's entry is in `state`, and the group's name in `name`."""

    tail = Tail(f"state[{TAIL}]", 0)

    def __init__(
        self,
        context: StageContext,
        owner: str,
        blank: Sequence[Any],
        called: Mapping[int, Aggregator],
        ttl_ms: int | None,
    ) -> None:
        self._context, self._called, self._expires = context, called, ttl_ms is not None
        binding = context.bind_operator(owner, "selector")
        self._groups = Groups(binding.context, blank, called, ttl_ms)
        context.owners[owner].operators.append(self._groups)
        if self._expires:
            context.tick_silently(binding, self._groups)
        self._names = {
            method: context.module.bind(getattr(self._groups, method), method)
            for method in ("find", "items", "drop", "reset", "touch", "new_group", "new_state")
        }

    def prefetch_for(self, stream: str, name: str) -> None:
        self._context.prefetch_for(stream, name, lambda names: [self._groups.wanted(WHOLE, names)])

    def load(self, code: Code) -> None:
        code.line(f"state = {self._context.module.bind(self._groups.space.edit, 'groups')}[key]")

    def begin_afresh(self, code: Code) -> None:
        code.line(f"state = {self._names['new_state']}()")

    def end_afresh(self, code: Code) -> None:
        with code.block("if state[0]" if self._called else "if state[1]"):
            self.reset(code)

    def find(self, code: Code) -> None:
        code.line(f"group = state[0].get(name) or {self._names['find']}(key, state, name)")
        if self._expires:
            code.line(f"{self._names['touch']}(key, state, name, group, now)")

    @contextmanager
    def each(self, code: Code) -> Iterator[None]:
        with code.block(f"for _, group in {self._names['items']}(key, state)"):
            yield

    def reset(self, code: Code) -> None:
        code.line(f"{self._names['reset']}(key, state)")

    def drop_if_empty(self, code: Code, counts_drift: bool, before: Callable[[], None]) -> None:
        test = f"not group[0] and group == {self._names['new_group']}()" if counts_drift else "not group[0]"
        drop = f"{self._names['drop']}(key, state, name)"
        with code.block(f"if {test}"):
            before()
            if self._called:
                code.line(drop)
            else:
                with code.block("if state[0].pop(name, None) is None"):
                    code.line(drop)
