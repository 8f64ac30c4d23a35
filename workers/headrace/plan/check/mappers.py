"""Gathers a source's or sink's `map.` options. What they mean is for the format to check."""

import re
from collections.abc import Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.options import Options, position_of
from headrace.plan.expressions import Field

# Macrometa's manual writes these both with and without `map.` in front.
_UNPREFIXED = (
    *("enclosing.element", "fail.on.missing.attribute", "fail.on.unknown.attribute", "validate.json"),
    *("event.grouping.enabled", "delimiter", "header", "header.present", "new.line.character", "mustache.enabled"),
    *("schema.def", "schema.id", "schema.subject", "schema.registry", "record.name", "attributes", "payload"),
    *("schema.version", "escape.formulas", "namespaces", "enclosing.element.as.event", "validate.xml"),
    *("key.format", "key.fields", "key.record.name"),
)
_UNPREFIXED_FAMILIES = ("regex.", "schema.registry.", "attributes.", "payload.", "key.schema.")
_PACKED_PAIR = re.compile(r"""\s*([\w.-]+)\s*=\s*(?:'([^']*)'|"([^"]*)")\s*(?:,|\Z)""")


def take_mapper(options: Options, owner: str, fields: Sequence[Field], is_source: bool) -> model.Mapper:
    options.expect("map.type", *(f"map.{key}" for key in _UNPREFIXED))
    prefixed = [replace(option, key=option.key[len("map.") :]) for option in options.take_prefixed("map.")]
    unprefixed = options.take_all(*_UNPREFIXED) + options.take_prefixed(*_UNPREFIXED_FAMILIES)
    own = Options(prefixed + unprefixed, "a mapper", options.span)
    named = own.take("type")
    is_explicit = named is not None and named.value.lower() != "passthrough"
    attributes, payload = _family(own, "attributes"), _family(own, "payload")
    if misplaced := payload if is_source else attributes:
        message = "`payload` belongs to a sink" if is_source else "`attributes` belongs to a source"
        raise ProgramError(message, f"use `map.{'attributes' if is_source else 'payload'}` here", misplaced[0].span)
    rest = (replace(o, key=o.key if o.key.lower().startswith("regex.") else o.key.lower()) for o in own.take_rest())
    return model.Mapper(
        named.value.lower() if named and is_explicit else "json",
        is_explicit,
        _by_key(list(rest)),
        _attributes(attributes, owner, fields),
        _payload(payload),
        span=(named or options).span,
    )


def _family(own: Options, name: str) -> list[tree.Option]:
    """The options `name` and `name.x`, keyed "" and "x", with packed pairs taken apart."""
    members = [replace(option, key=option.key[len(name) + 1 :]) for option in own.take_prefixed(f"{name}.")]
    return [pair for option in own.take_all(name) for pair in _unpacked(option)] + members


def _unpacked(option: tree.Option) -> list[tree.Option]:
    pairs, position = [], 0
    while pair := _PACKED_PAIR.match(option.value, position):
        pairs.append(tree.Option(option.span, pair[1], pair[2] or pair[3] or ""))
        position = pair.end()
    return pairs if pairs and not option.value[position:].strip() else [replace(option, key="")]


def _attributes(paths: list[tree.Option], owner: str, fields: Sequence[Field]) -> dict[str, str]:
    if unnamed := [path for path in paths if not path.key]:
        if len(paths) != len(unnamed) or len(paths) != len(fields):
            message = f"paths without names must be one for each field, and `{owner}` has {len(fields)}"
            raise ProgramError(message, f"name them, as in `{fields[0].name}='...'`", unnamed[0].span)
        return {field.name: path.value for field, path in zip(fields, paths, strict=True)}
    for path in paths:
        position_of(path.key, fields, owner, path.span)
    return _by_key(paths)


def _payload(parts: list[tree.Option]) -> str | dict[str, str] | None:
    if all(part.key for part in parts):
        return _by_key(parts) or None
    if len(parts) > 1:
        raise ProgramError("a payload is one template, or else named pairs", "keep one template", parts[1].span)
    return parts[0].value


def _by_key(options: list[tree.Option]) -> dict[str, str]:
    values: dict[str, str] = {}
    for option in options:
        if values.setdefault(option.key, option.value) != option.value:
            raise ProgramError(f"`{option.key}` is given twice, with different values", "keep one", option.span)
    return values
