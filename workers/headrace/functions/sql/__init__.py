"""The functions that PostgreSQL and DuckDB share, under their names there. Event queries and views both call them."""

from headrace.functions.sql import (
    casts,
    collections,
    documents,
    encodings,
    formatting,
    numbers,
    text,
    time_formats,
    times,
)

REGISTRIES = (
    *(casts.CASTS, text.TEXT, numbers.NUMBERS, times.TIMES, time_formats.TIME_FORMATS),
    *(formatting.FORMATTING, encodings.ENCODINGS, collections.COLLECTIONS, documents.DOCUMENTS),
)
