"""Windows, and the stream functions that hold rows back. `definitions` lists them under their names."""

from headrace.operators.cron import check_cron
from headrace.operators.windows.definitions import BUFFERS, WINDOWS
from headrace.operators.windows.unique_definitions import UNIQUE_BUFFERS, UNIQUE_WINDOWS
from headrace.plan.catalog import Catalog


def register(catalog: Catalog) -> None:
    for registry, entries in (catalog.windows, WINDOWS + UNIQUE_WINDOWS), (catalog.buffers, BUFFERS + UNIQUE_BUFFERS):
        registry.update((name, entry) for entry in entries for name in (entry.name, *entry.aliases))
    catalog.check_cron = check_cron
