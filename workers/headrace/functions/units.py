"""`unitconversion:`"""

from collections.abc import Callable
from fractions import Fraction

from headrace.functions.registry import Registry

UNITS = Registry("unitconversion", "Each takes a number and gives a double. Null gives null.", "null")

# For each quantity: its units, with a name and an exact size; and for each unit, those that it converts to.
_QUANTITIES = (
    (
        {
            "nm": ("nanometres", "1e-9"),
            "um": ("micrometres", "1e-6"),
            "mm": ("millimetres", "1e-3"),
            "cm": ("centimetres", "0.01"),
            "m": ("metres", "1"),
            "km": ("kilometres", "1e3"),
            "Mm": ("megametres", "1e6"),
            "in": ("inches", "0.0254"),
            "ft": ("feet", "0.3048"),
            "yd": ("yards", "0.9144"),
            "mi": ("miles", "1609.344"),
        },
        {
            "cm": "ft in km m mi mm nm um yd",
            "km": "cm ft in m mi mm nm um yd",
            "m": "cm ft mm yd",
            "mi": "km",
            "Mm": "km",
        },
    ),
    (
        {
            "ug": ("micrograms", "1e-6"),
            "mg": ("milligrams", "1e-3"),
            "g": ("grams", "1"),
            "kg": ("kilograms", "1e3"),
            "t": ("tonnes", "1e6"),
            "oz": ("ounces", "28.349523125"),
            "lb": ("pounds", "453.59237"),
            "Stone": ("stone", "6350.29318"),
            "ST": ("short tons", "907184.74"),
            "LT": ("long tons", "1016046.9088"),
        },
        {"g": "kg mg ug", "kg": "g lb oz t LT ST Stone", "t": "g kg"},
    ),
    (
        {"ml": ("millilitres", "1e-3"), "l": ("litres", "1"), "m3": ("cubic metres", "1e3")},
        {"l": "ml m3", "ml": "l", "m3": "l"},
    ),
    (
        {
            "ns": ("nanoseconds", "1e-9"),
            "us": ("microseconds", "1e-6"),
            "ms": ("milliseconds", "1e-3"),
            "s": ("seconds", "1"),
            "m": ("minutes", "60"),
            "h": ("hours", "3600"),
            "d": ("days", "86400"),
            "y": ("years of 365.2425 days", "31556952"),
        },
        {"y": "d", "d": "h", "h": "m s", "m": "s", "s": "ms us ns"},
    ),
)


def _scaler(ratio: Fraction) -> Callable[[float], float]:
    # Not by the rounded ratio: 70 * 0.01 is 0.7000000000000001, and 70 / 100 is 0.7.
    times, over = ratio.as_integer_ratio()
    return lambda x: x * times / over


for _units, _targets in _QUANTITIES:
    for _source, _names in _targets.items():
        for _target in _names.split():
            (_source_name, _source_size), (_target_name, _target_size) = _units[_source], _units[_target]
            _doc = f"{_source_name.capitalize()} to {_target_name}."
            _scale = _scaler(Fraction(_source_size) / Fraction(_target_size))
            UNITS.function(f"{_source}To{_target}(x number) -> double", _doc)(_scale)
