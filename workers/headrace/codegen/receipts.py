"""Code that the queries with a ledger share. A ledger holds what each row of a window put in, until the row leaves."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from headrace.codegen.context import Form, guarded
from headrace.codegen.expressions import Scope
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.operators.ledger import Ledger, PairLedger, evict_first
from headrace.plan.model import Input, Partition, PartitionKey
from headrace.plan.physical.coverage import eviction, leaving_order, window_of
from headrace.rows import PASSING

AnyLedger = TypeVar("AnyLedger", Ledger, PairLedger)


def open_ledger(query: QueryWriter, kind: type[AnyLedger]) -> AnyLedger:
    context = query.context
    orders = [leaving_order(window_of(context.topology, input)) for input in query.inputs]
    ledger = kind(context.bind_operator(query.name, "ledger").context, orders)
    context.owners[query.name].operators.append(ledger)
    return ledger


def added_fields(scope: Scope) -> str:
    """Text for what stream functions have added to `row`."""
    return "()" if scope.rows[0] == "row" else f"{scope.rows[0]}[len(row) - 1 : -1]"


def find_passing_rows(code: Code, query: QueryWriter, side: int, ledger: Ledger | PairLedger) -> list[int]:
    """Rewrite `events` so that no aggregate covers a row that its window has pushed out. Gives the kinds it adds."""
    evicts, module = eviction(window_of(query.context.topology, query.inputs[side])), query.context.module
    if not (evicts and query.query.selector.aggregates):
        return []
    if evicts == "by rank":
        code.line(f"events = {module.helper(evict_first)}(events)")
    else:
        code.line(f"events = {module.bind(ledger.mark_passing, 'mark_passing')}(key, {side}, events)")
    return [PASSING]


def partition_key(query: QueryWriter, input: Input) -> PartitionKey | None:
    """What sends this input's rows to the instances of the partition that the query is in."""
    partitions = (node for node in query.context.topology.nodes if isinstance(node, Partition))
    keys = (key for node in partitions if query.query in node.queries for key in node.keys)
    return next((key for key in keys if key.stream == input.name), None)


@contextmanager
def each_covered(code: Code, query: QueryWriter, side: int, chain: HandlerChain) -> Iterator[Flow]:
    """The block runs for each `row` that the side's window holds, with the handlers that the row has yet to pass."""
    context, input, write = query.context, query.inputs[side], query.context.expressions
    own = chain.window and f"{context.module.bind(chain.window.covered, 'covered')}(key)"
    with ExitStack() as blocks:
        blocks.enter_context(code.block(f"for row in [*{own or query.shared.covered(input.name)}]"))
        blocks.enter_context(guarded(code, True, "ignore(error)"))
        if not own and (by := partition_key(query, input)):
            ranges = [f"key == {context.module.literal(label)} and {write.test(test)}" for test, label in by.ranges]
            blocks.enter_context(
                code.block(f"if {f'key == {write.key(by.value)}' if by.value else ' or '.join(ranges)}")
            )
        yield Flow(context, Form.ONE, query.pipeline.after_window(side), "ignore(error)")
