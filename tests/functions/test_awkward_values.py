"""Whatever a row holds, a built-in gives a storable value of its declared type, or fails that row with a cause."""

import math
import random
from itertools import chain

import pytest

from headrace.errors import ProgramError, RowError
from headrace.functions import REGISTRIES
from headrace.functions.objects import storable
from headrace.functions.signature import kind_named
from headrace.functions.typed import from_python, to_python
from headrace.functions.values import INT_MAX, INT_MIN, LONG_MAX, LONG_MIN, REALS
from headrace.plan.expressions import SIMPLE, Call, Column, Constant, Type

TEXTS = ["", "a", "-7", "\u00df\U0001f600", "$", "$..*", "$[?(@.a > 1)]", "(", "\\", "$9", "{{1}}", "yyyy", "z", "YEAR"]
TEXTS += ['{"a": [1, null]}', "[1e999]", "9999-12-31 23:59:59.999", "0001-01-01 00:00:00.000", "+99", "Asia/Tokyo"]
VALUES = {
    Type.STRING: TEXTS,
    Type.INT: [0, 1, -1, 2, 16, INT_MIN, INT_MAX],
    Type.LONG: [0, -1, 1_700_000_000_000, LONG_MIN, LONG_MAX],
    Type.FLOAT: [0.0, -1.5, math.inf, math.nan],
    Type.DOUBLE: [0.0, 1.0, -0.5, 5e-324, 1.7e308, -1.7e308, -math.inf, math.nan],
    Type.TIMESTAMP: [0, -1, 253402300799999999],
    Type.DATE: [0, -719162],
    Type.BYTES: [b"", b"\xff"],
    Type("decimal"): [0, -15 * 10**8, 10**38 - 1],
    Type("array<string>"): [[], ["a", None]],
    Type.INTERVAL: [0, -1, 10**6, LONG_MAX],
    Type.CALENDAR_INTERVAL: [(0, 0), (1, 0), (-1, 0), (3, 10**6), (INT_MAX, 0)],
    Type.BOOL: [False, True],
    Type.OBJECT: [[], [1, "a", None, [2]], {}, {"a": {"b": [1]}, 2: True}, "a", 3, 0.5, True, b"\xff"],
}
ROUNDS = 100
# These return an argument as it is, so only these may give NaN or an infinity.
PASSING_ON = {"coalesce", "default", "str:coalesce", "maximum", "minimum", "pol2Cart", "greatest", "least"}
CONSTANTS = {Type.STRING: [type.value for type in SIMPLE], Type.OBJECT: [[]]}


def arguments_for(signature, rng):
    count = rng.randint(signature.required, len(signature.parameters) + signature.repeats)
    shared = rng.choice([Type.INT, Type.DOUBLE])
    for position in range(count):
        parameter = signature.parameter(position)
        kind = kind_named(parameter.kind)
        type = shared if kind.shared else rng.choice(kind.types)
        if parameter.constant:
            yield Constant(rng.choice(CONSTANTS.get(type, VALUES[type])), type=type)
        else:
            yield Column(0, position, type=type)


def values_for(arguments, rng):
    return [a.value if isinstance(a, Constant) else rng.choice([None, *VALUES[a.type]]) for a in arguments]


def results(bound, arguments, rng):
    """(type, value) for everything that one call gives."""
    if isinstance(bound, Call):
        clock = [1_700_000_000_000] * bound.reads_clock
        return [(bound.type, bound.function(*clock, *values_for(bound.arguments, rng)))]
    if not hasattr(bound, "expand"):
        return []
    rows = bound.expand(*[(0,)] * bound.takes_row, *values_for(arguments, rng))
    return [(field.type, value) for row in rows for field, value in zip(bound.adds, row, strict=True)]


@pytest.mark.parametrize("registry", REGISTRIES, ids=lambda registry: registry.namespace or registry.title or "core")
def test_namespace(registry):
    rng = random.Random(7)
    forms = [form for named in (registry.functions, registry.stream_functions) for form in chain(*named.values())]
    values = 0
    for form in forms * ROUNDS:
        arguments = list(arguments_for(form.signature, rng))
        try:
            given = results(form.bind(arguments), arguments, rng)
        except (ProgramError, RowError):
            continue
        for type, value in given:
            if type in REALS and value is not None and not math.isfinite(value):
                assert form.signature.name in PASSING_ON, form.signature.text
            elif value is not None and type.kind != "interval" and form.signature.name != "list_value":
                values += 1
                fitted = storable(value) if type is Type.OBJECT else from_python(to_python(value, type), type)
                assert repr(fitted) == repr(value), form.signature.text
    assert values > len(forms) * ROUNDS / 10
