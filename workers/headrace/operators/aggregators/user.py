"""An aggregator that a user wrote in Python."""

from collections.abc import Sequence
from typing import Any

from headrace.errors import ProgramError, RowError
from headrace.functions.decimals import keeping_digits
from headrace.functions.python import result, run
from headrace.functions.registry import Function, taking_python
from headrace.operators.contracts import Aggregator, Context
from headrace.plan.expressions import Constant, Expr, Type
from headrace.rows import Key


class UserAggregator(Aggregator):
    def __init__(self, name: str, returns: Type, methods: Any, context: Context, arguments: Sequence[Expr]) -> None:
        if context.removes and not hasattr(methods, "remove"):
            raise ProgramError(
                f"rows leave this query's window one by one, but the aggregator `{name}` has no `remove`",
                "add the method, or use a tumbling window",
            )
        self._name = name
        self._returns = returns
        self._methods = methods
        self._run = keeping_digits(run, [returns.value, *(argument.type.value for argument in arguments)])
        after_state = [Constant(None, type=Type.OBJECT), *arguments]
        self._add = taking_python(methods.add, after_state)
        self._remove = taking_python(lambda *values: methods.remove(*values), after_state)

    def empty(self) -> Any:
        return self._call(Type.OBJECT, self._methods.empty)

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return self._call(Type.OBJECT, self._add, state, *values)

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return self._call(Type.OBJECT, self._remove, state, *values)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._call(self._returns, self._methods.value, state)

    def _call(self, returns: Type, method: Function, *values: Any) -> Any:
        try:
            return result(returns, self._run(method, *values))
        except RowError as error:
            raise RowError(f"{self._name}: {error}", error.hint) from error
