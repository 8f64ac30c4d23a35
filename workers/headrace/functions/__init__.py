"""The built-in scalar and stream functions, one module a namespace."""

from headrace.functions import core, dates, json, lists, maps, maths, regexes, scripts, sql, strings, units
from headrace.functions.sql.intervals import time_arithmetic
from headrace.plan.catalog import Catalog

REGISTRIES = (
    core.CORE,
    *sql.REGISTRIES,
    strings.STR,
    json.JSON,
    maths.MATH,
    dates.TIME,
    regexes.REGEX,
    maps.MAP,
    lists.LIST,
    units.UNITS,
    maths.GEO,
)


def register(catalog: Catalog) -> None:
    for registry in REGISTRIES:
        registry.register(catalog)
    catalog.time_arithmetic = time_arithmetic
    catalog.assign = core.assign
    catalog.scripts["python"] = scripts.compile_script
