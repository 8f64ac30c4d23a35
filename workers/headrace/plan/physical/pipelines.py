"""How operators compose: a pipeline for each query, and a stage of pipelines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from headrace.plan.physical.operators import Operator


@dataclass(frozen=True)
class Pipeline:
    """One query or named aggregation. Rows pass through one of `inputs`, and then through `operators`."""

    name: str
    # One, the two sides of a join, or a pattern's steps. Each begins with a `Scan` or a `Lookup`.
    inputs: tuple[tuple[Operator, ...], ...]
    operators: tuple[Operator, ...]
    # The names of the rules that rewrote it.
    rules: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Operator]:
        for operators in *self.inputs, self.operators:
            yield from operators


@dataclass(frozen=True)
class PhysicalStage:
    # By name, those inside partitions too.
    pipelines: Mapping[str, Pipeline]
    # The operators that belong to no query, by the name of their named window, trigger, table or partition.
    shared: Mapping[str, Operator]
    # The queries whose output can come back to them.
    cyclic: frozenset[str] = frozenset()
    # The queries that a row passes through become one loop body.
    fuses_queries: bool = True

    def __iter__(self) -> Iterator[Operator]:
        yield from self.shared.values()
        for pipeline in self.pipelines.values():
            yield from pipeline

    @property
    def uses_time(self) -> bool:
        return any(operator.uses_time for operator in self)

    @property
    def sets_timers(self) -> bool:
        return any(operator.sets_timers for operator in self)

    @property
    def reads_clock(self) -> bool:
        return any(operator.reads_clock for operator in self)

    @property
    def keeps_state(self) -> bool:
        return any(operator.keeps_state for operator in self)

    @property
    def multiplies_rows(self) -> bool:
        return bool(self.cyclic) or any(operator.multiplies_rows for operator in self)
