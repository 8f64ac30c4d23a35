"""Fuses a chain of queries into the loop over a batch.

A call after which the loop has nothing more to do for the row gives way to the callee's body. No variable is alive
across such a call, so none needs a new name, and `return` becomes `continue`.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile, pairwise

from headrace.codegen.late_rows import with_late_rows
from headrace.codegen.statements import Block, Function, HandOver, Increment, Statement, flattened, is_other_branch

# Python limits the nesting of blocks, and a stream with several writers would be copied after each.
_DEEPEST = 12
_MOST_STATEMENTS = 400


class Inliner:
    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions
        self._room = _MOST_STATEMENTS
        self.inlined: set[str] = set()
        # The local variables that stand in for counters, each with the counters that it is added to in the end.
        self.tallies: dict[str, list[str]] = {}

    def fuse(self, loop_body: list[Statement]) -> list[Statement]:
        return self._tallied(with_late_rows(self._inline(loop_body, ends_row=True, depth=0)))

    def _inline(self, body: list[Statement], ends_row: bool, depth: int) -> list[Statement]:
        fused: list[Statement] = []
        for place, statement in enumerate(body):
            after = next(dropwhile(is_other_branch, body[place + 1 :]), None)
            is_last = after == "continue" or (after is None and ends_row)
            if isinstance(statement, Block) and (statement.header.startswith("if ") or is_other_branch(statement)):
                fused.append(Block(statement.header, self._inline(statement.body, is_last, depth + 1)))
            elif isinstance(statement, HandOver) and is_last and (callee := self._callee(statement, depth)):
                fused += [f"# {callee.about}"] * bool(callee.about)
                parameter = callee.parameters.removeprefix("key, ")
                fused += [f"{parameter} = {statement.chunk}"] * (parameter != statement.chunk)
                fused += self._inline(list(_continuing(callee.body or ["pass"])), True, depth)
            else:
                fused.append(statement)
        return fused

    def _callee(self, call: HandOver, depth: int) -> Function | None:
        callee = self._functions.get(call.function)
        if callee is None or depth + _depth(callee.body) > _DEEPEST or not _can_continue(callee.body, in_loop=False):
            return None
        self._room -= 1 + sum(1 for _ in flattened(callee.body))
        if self._room < 0:
            return None
        self.inlined.add(callee.name)
        return callee

    def _tallied(self, body: list[Statement], can_raise: bool = False) -> list[Statement]:
        """Count in local variables. Counters that no row can pass between share one."""
        tallied: list[Statement] = []
        shared: list[str] | None = None
        for previous, statement in pairwise(["", *body]):
            if isinstance(statement, Increment) and statement.amount == "1" and shared:
                shared.append(statement.counter)
            elif (
                isinstance(statement, Increment)
                and isinstance(previous, Increment)
                and statement.amount == previous.amount
            ):
                self.tallies[next(reversed(self.tallies))].append(statement.counter)
            elif isinstance(statement, Increment):
                name = f"tally{len(self.tallies)}"
                self.tallies[name] = [statement.counter]
                shared = self.tallies[name] if statement.amount == "1" and not can_raise else shared
                tallied.append(f"{name} += {statement.amount}")
            elif isinstance(statement, Block):
                tallied.append(
                    Block(statement.header, self._tallied(statement.body, can_raise or statement.header == "try"))
                )
                if any(inner in ("continue", "break") for inner in flattened(statement.body)):
                    shared = None
            else:
                tallied.append(statement)
        return tallied


def _depth(body: list[Statement]) -> int:
    return max((1 + _depth(statement.body) for statement in body if isinstance(statement, Block)), default=0)


def _can_continue(body: list[Statement], in_loop: bool) -> bool:
    """Whether `continue` can stand for each of its returns."""
    return all(
        _can_continue(statement.body, in_loop or statement.header.startswith(("for ", "while ")))
        if isinstance(statement, Block)
        else not re.search(r"\breturn\b", str(statement)) or (statement == "return" and not in_loop)
        for statement in body
    )


def _continuing(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, Block):
            yield Block(statement.header, list(_continuing(statement.body)))
        else:
            yield "continue" if statement == "return" else statement
