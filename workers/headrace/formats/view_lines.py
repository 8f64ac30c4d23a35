"""A view's rows and changes as lines of JSON."""

from collections.abc import Callable

import msgspec

from headrace.formats.json.fast import object_writer
from headrace.plan.views.circuit import View
from headrace.rows import Row


def row_writer(view: View) -> Callable[[Row], str]:
    start, data = f'{{"stream":{msgspec.json.encode(view.name).decode()}', object_writer(view.fields)
    return lambda row: f'{start},"data":{data(row).decode()}}}\n'


def change_writer(view: View) -> Callable[[Row], str]:
    start, data = f'{{"stream":{msgspec.json.encode(view.name).decode()}', object_writer(view.fields)
    return lambda row: f'{start},"time":{row[-1]},"weight":{row[-2]},"data":{data(row).decode()}}}\n'
