"""A source that is being inferred: its text, and a trial of it on the sample."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final

from headrace.formats import codec
from headrace.formats.records import BadRecord, Record
from headrace.language.types import Type, quoted_name
from headrace.plan import model
from headrace.plan.expressions import Field
from headrace.rows import Row

# Backticks can't hold a backtick or a line break, `${` would be filled in, and the rest would be escaped in print.
_UNWRITABLE: Final = re.compile("[`\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\\$\\{")
_NOT_PLAIN: Final = re.compile(r"\W+", re.ASCII)
# The language reserves no word. These are quoted to show how a query, and above all a view, had best name them.
_KEYWORDS: Final = frozenset(
    "all and as between by case create cross distinct else end false from full global group having in inner insert "  # noqa: SIM905
    "interval into is join left like limit local not null offset on or order outer right select stream table then "
    "true union using values when where window with".split()
)
_LONGEST_LINE: Final = 100


def is_member_name(name: str) -> bool:
    return bool(name) and not _UNWRITABLE.search(name)


def is_writable(name: str) -> bool:
    """Whether a stream or a column can have this name."""
    return is_member_name(name) and not name.startswith(("#", "!"))


def name_text(name: str) -> str:
    return f"`{name}`" if name.lower() in _KEYWORDS else quoted_name(name)


def json_path(name: str) -> str:
    return f"$[{json.dumps(name)}]".replace("${", "\\u0024{").replace("\x7f", "\\u007f")


@dataclass
class Column:
    name: str
    type: Type
    # Where the value is, unless it is found by the column's name or position.
    path: str | None = None
    remark: str = ""


@dataclass
class Inferred:
    format: str
    columns: list[Column] = field(default_factory=list)
    # The mapper's, without `map.`.
    options: dict[str, str] = field(default_factory=dict)
    # For the user, beside the definition.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    time: str | None = None
    # For a table.
    primary_key: list[str] = field(default_factory=list)

    def unused_name(self, name: str) -> str:
        taken = {column.name.lower() for column in self.columns}
        while name.lower() in taken:
            name = f"_{name}"
        return name

    def rename_unwritable(self) -> None:
        """A column whose name no program can hold gets a plain one, and a path to its value."""
        for column in self.columns:
            if not is_writable(name := column.name):
                column.path, column.name = column.path or json_path(name), ""
                column.name = self.unused_name(_NOT_PLAIN.sub("_", name).strip("_") or "unnamed")

    def failures(self, records: Sequence[Record]) -> Iterator[tuple[Record, BadRecord]]:
        """The records that a worker would dead-letter."""
        items = self._decoded(records)
        return ((record, item) for record, item in zip(records, items, strict=True) if isinstance(item, BadRecord))

    def rows(self, records: Sequence[Record]) -> list[Row]:
        chunks = ([item] if type(item) is tuple else item for item in self._decoded(records))
        return [row for chunk in chunks if type(chunk) is list for row in chunk]

    def _decoded(self, records: Sequence[Record]) -> list[Any]:
        paths = {column.name: column.path for column in self.columns if column.path}
        time = next((at for at, column in enumerate(self.columns) if column.name == self.time), None)
        source = model.Source(("topic",), model.Mapper(self.format, True, self.options, paths), time=time)
        stream = model.Stream("source", tuple(Field(column.name, column.type) for column in self.columns))
        return codec.decoder(stream, source).decode_batch(records)[0] if records else []

    def only(self, column: Column) -> "Inferred":
        return replace(self, columns=[column], time=None)

    def text(self, name: str, topic: str, written: dict[str, str]) -> str:
        """`written` has the options that are printed otherwise than they were used, such as a secret's variable."""
        options = {"type": "kafka", "topic": topic} | ({} if self.format == "json" else {"map.type": self.format})
        options |= {"primary.key": ",".join(self.primary_key)} if self.primary_key else {}
        options |= {"time": self.time} if self.time else {}
        options |= {_option_name(key): value for key, value in (self.options | written).items()}
        options |= {f"map.attributes.{quoted_name(one.name)}": one.path for one in self.columns if one.path}
        pairs = [f"{key}={_string(value)}" for key, value in options.items()]
        opening = f"CREATE {'TABLE' if self.primary_key else 'SOURCE'} {name_text(name)} WITH ("
        lines = [f"{opening}{', '.join(pairs)}) ("]
        if len(lines[0]) > _LONGEST_LINE:
            lines = [opening, ",\n".join(f"    {pair}" for pair in pairs), ") ("]
        for column in self.columns:
            line = f"    {name_text(column.name)} {_type_text(column.type, 1)}{',' * (column is not self.columns[-1])}"
            lines.append(f"{line}  -- {column.remark}" if column.remark else line)
        return "\n".join([*lines, ");"])


def _option_name(key: str) -> str:
    return key if key.startswith(("schema.", "key.")) else f"map.{key}"


def _string(value: str) -> str:
    return f'"""\n{value.strip()}\n"""' if "\n" in value else "'" + value.replace("'", "''") + "'"


def _type_text(type: Type, depth: int) -> str:
    """A long struct has a line for each member."""
    if len(type.value) + 4 * depth <= _LONGEST_LINE - 20 or not type.is_nested:
        return type.value
    if type.kind != "struct":
        return f"{'array<' if type.kind == 'array' else 'map<string, '}{_type_text(type.element, depth)}>"
    indent = "    " * depth
    members = (f"{indent}    {quoted_name(name)} {_type_text(inner, depth + 1)}" for name, inner in type.members)
    return "struct<\n" + ",\n".join(members) + f"\n{indent}>"
