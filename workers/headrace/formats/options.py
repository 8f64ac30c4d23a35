"""The options of one source or sink, with errors that point at its definition."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from headrace.errors import ProgramError, did_you_mean
from headrace.plan.expressions import Field
from headrace.plan.model import Mapper, Sink, Source

_ESCAPES = {"\\t": "\t", "\\n": "\n", "\\r\\n": "\r\n"}


class Options:
    """A mapper's options may be written with or without `map.`, so both sets are read."""

    def __init__(self, endpoint: Source | Sink, fields: Sequence[Field]) -> None:
        self.fields = fields
        self.mapper = endpoint.mapper
        self.values = {**endpoint.options, **endpoint.mapper.options}
        # Fields that the value need not hold, since the key has them.
        self.optional: Collection[str] = ()
        # The names of its fields, where the source feeds a table.
        self.primary_key: Sequence[str] = ()
        # Write the one field's value by itself, with no record around it.
        self.is_bare = False
        self._endpoint, self._subject = endpoint, ""

    @property
    def format(self) -> str:
        """JSON that is given a schema is `json-schema`. Beside `key.format`, a registry alone is the key's."""
        name = self.mapper.type.lower().replace("_", "-")
        has_registry = "schema.registry" in self.values and "key.format" not in self.values
        return "json-schema" if name == "json" and (has_registry or "schema.def" in self.values) else name

    @property
    def record_name(self) -> str:
        """For a schema that is derived from the columns."""
        name = re.sub(r"[^A-Za-z0-9_.]", "_", self.get("record.name") or self.get("default.name") or "Event")
        return f"_{name}" if name[0].isdigit() else name

    def for_key(self, format: str, fields: Sequence[Field]) -> "Options":
        """The `key.` options, as those of a mapper. The key shares the value's registry unless it has its own."""
        own = {name: value for name, value in self.under("key.").items() if name not in ("format", "fields")}
        if format != "json" and "schema.registry" not in own:
            own = {name: value for name, value in self.values.items() if name.startswith("schema.registry")} | own
        mapper = Mapper(format, options=own, span=self.mapper.span)
        options = Options(replace(self._endpoint, mapper=mapper, options={}), fields)
        options._subject = "in the key, "
        return options

    def error(self, message: str, hint: str | None = None) -> ProgramError:
        return ProgramError(self._subject + message, hint, self.mapper.span or self._endpoint.span)

    def allow(self, *names: str, prefixes: tuple[str, ...] = ()) -> None:
        prefixes += ("key.", "schema.registry") if "key.format" in self.values else ("key.",)
        for name in self.mapper.options:
            if name not in names and not name.startswith(prefixes):
                hint = did_you_mean(name, names) or f"its options are {', '.join(names) or 'none'}"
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
