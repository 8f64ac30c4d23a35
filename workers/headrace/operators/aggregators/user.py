"""An aggregator that a user wrote in Python."""

from typing import Any

from headrace.errors import ProgramError, RowError
from headrace.functions.python import result, run
from headrace.functions.registry import Function
from headrace.operators.contracts import Aggregator, Context
from headrace.plan.expressions import Type
from headrace.rows import Key


class UserAggregator(Aggregator):
    def __init__(self, name: str, returns: Type, methods: Any, context: Context) -> None:
        if context.removes and not hasattr(methods, "remove"):
            raise ProgramError(
                f"rows leave this query's window one by one, but the aggregator `{name}` has no `remove`",
                "add the method, or use a tumbling window",
            )
        self._name = name
        self._returns = returns
        self._methods = methods

    def empty(self) -> Any:
        return self._call(Type.OBJECT, self._methods.empty)

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return self._call(Type.OBJECT, self._methods.add, state, *values)

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return self._call(Type.OBJECT, self._methods.remove, state, *values)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._call(self._returns, self._methods.value, state)

    def _call(self, returns: Type, method: Function, *values: Any) -> Any:
        try:
            return result(returns, run(method, *values))
        except RowError as error:
            raise RowError(f"{self._name}: {error}", error.hint) from error
