"""The options of one source or sink, with errors that point at its definition."""

from collections.abc import Collection, Sequence

from headrace.errors import ProgramError, did_you_mean
from headrace.plan.expressions import Field
from headrace.plan.model import Sink, Source

_ESCAPES = {"\\t": "\t", "\\n": "\n", "\\r\\n": "\r\n"}


class Options:
    """A mapper's options may be written with or without `map.`, so both sets are read."""

    def __init__(self, endpoint: Source | Sink, fields: Sequence[Field]) -> None:
        self.fields = fields
        self.mapper = endpoint.mapper
        self.values = {**endpoint.options, **endpoint.mapper.options}
        self._span = endpoint.mapper.span or endpoint.span

    def error(self, message: str, hint: str | None = None) -> ProgramError:
        return ProgramError(message, hint, self._span)

    def allow(self, *names: str, prefixes: tuple[str, ...] = ()) -> None:
        for name in self.mapper.options:
            if name not in names and not name.startswith(prefixes):
                hint = did_you_mean(name, names) or f"its options are {', '.join(names)}"
                raise self.error(f"the {self.mapper.type} mapper has no option `{name}`", hint)

    def get(self, name: str) -> str | None:
        return self.values.get(name)

    def under(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): value for name, value in self.values.items() if name.startswith(prefix)}

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, ("true", "false"), str(default)) == "true"

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.values.get(name, default).lower()
        if value not in choices:
            raise self.error(f"`{name}` must be {' or '.join(choices)}, not `{value}`")
        return value

    def number(self, name: str) -> int | None:
        value = self.values.get(name)
        if value is not None and not (value.isdecimal() and len(value) < 10):
            raise self.error(f"`{name}` must be a whole number, not `{value}`")
        return None if value is None else int(value)

    def separator(self, name: str, default: str) -> str:
        """Strings have no escapes, so this is the only way to name a tab or a line break."""
        value = self.values.get(name, default)
        if not value:
            raise self.error(f"`{name}` is empty")
        return _ESCAPES.get(value, value)

    def position(self, name: str, used_in: str) -> int:
        names = [field.name for field in self.fields]
        if name not in names:
            hint = did_you_mean(name, names) or f"the fields are {', '.join(names)}"
            raise self.error(f"{used_in} names `{name}`, which is not a field of this stream", hint)
        return names.index(name)
