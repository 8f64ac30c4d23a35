"""The options of an external table, in Headrace's spelling and in that of Siddhi's `rdbms` store."""

import re
from dataclasses import dataclass, field
from typing import Final

from headrace.errors import ProgramError, did_you_mean
from headrace.language.durations import duration_ms
from headrace.plan.model import Table

_KNOWN: Final = ("url", "username", "password", "table", "schema", "cache.size", "cache.ttl", "max.rows", "writes")
_SYNONYMS: Final = {"jdbc.url": "url", "table.name": "table", "cache.retention.period": "cache.ttl"}
# These tune Java's drivers and pools, or Siddhi's own cache, and change no result.
_IGNORED: Final = (
    *("type", "jdbc.driver.name", "pool.properties", "field.length", "table.check.query", "use.collation"),
    *("cache.policy", "cache.cache.policy", "cache.purge.interval"),
)
_DEFAULT_CACHE_ROWS: Final = 10_000
_DEFAULT_CACHE_TTL_MS: Final = 60_000
_DEFAULT_MAX_ROWS: Final = 100_000
_URL_EXAMPLES: Final = "such as postgresql://USER:PASSWORD@HOST:5432/DATABASE or sqlite:///FILE"


@dataclass(frozen=True)
class Options:
    url: str = field(repr=False)
    username: str | None
    password: str | None = field(repr=False)
    table: str
    schema: str | None
    # 0: no cache.
    cache_rows: int
    cache_ttl_ms: int
    # The most rows that one look-up may find.
    max_rows: int
    # The user accepts that a write which is made again after a crash may count twice.
    at_least_once: bool
    # For an on-demand statement that needs no more: a search stops after this many rows.
    first_rows: int | None = None


def read_options(table: Table) -> Options:
    given = {_SYNONYMS.get(name.lower(), name.lower()): value for name, value in (table.external or {}).items()}
    for name in given:
        if name not in _KNOWN and name not in _IGNORED:
            hint = did_you_mean(name, (*_KNOWN, *_SYNONYMS)) or f"the options are {', '.join(_KNOWN)}"
            raise ProgramError(f"external table `{table.name}` has no option `{name}`", hint, table.span)
    if "url" not in given:
        raise ProgramError(f"external table `{table.name}` has no `url`", f"give one {_URL_EXAMPLES}", table.span)
    policy = given.get("cache.policy", given.get("cache.cache.policy", "LRU"))
    if policy.upper() not in ("FIFO", "LRU", "LFU"):
        raise ProgramError(f"`cache.policy` of `{table.name}` is FIFO, LRU or LFU, not '{policy}'", span=table.span)
    if (writes := given.get("writes", "at-least-once")).lower() != "at-least-once":
        raise ProgramError(f"`writes` of `{table.name}` can only be 'at-least-once', not '{writes}'", span=table.span)
    has_cache = "cache.size" in given or "cache.ttl" in given
    return Options(
        url=_sqlalchemy_url(table, given["url"]),
        username=given.get("username"),
        password=given.get("password"),
        table=given.get("table", table.name),
        schema=given.get("schema"),
        cache_rows=_count(table, given, "cache.size", _DEFAULT_CACHE_ROWS) if has_cache else 0,
        cache_ttl_ms=_cache_ttl_ms(table, given.get("cache.ttl")),
        max_rows=_count(table, given, "max.rows", _DEFAULT_MAX_ROWS),
        at_least_once="writes" in given,
    )


def invalid_url(table: Table) -> ProgramError:
    # No span: its line may hold the password.
    return ProgramError(
        f"the url of external table `{table.name}` is not valid",
        f"write one {_URL_EXAMPLES}, and percent-encode any of @ / ? in the password",
    )


def _sqlalchemy_url(table: Table, url: str) -> str:
    url = re.sub(r"^jdbc:sqlite:", "sqlite:///", url.strip()).removeprefix("jdbc:")
    url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
    if not re.match(r"[\w+]+://", url):
        raise invalid_url(table)
    return url


def _count(table: Table, given: dict[str, str], name: str, default: int) -> int:
    text = given.get(name, str(default))
    if not re.fullmatch(r"[1-9][0-9]{0,11}", text):
        raise ProgramError(f"`{name}` of `{table.name}` is a number of rows above 0, not '{text}'", span=table.span)
    return int(text)


def _cache_ttl_ms(table: Table, text: str | None) -> int:
    ttl_ms = _DEFAULT_CACHE_TTL_MS if text is None else duration_ms(text)
    if not ttl_ms or ttl_ms < 0:
        raise ProgramError(f"`cache.ttl` of `{table.name}` is a time such as '30 sec', not '{text}'", span=table.span)
    return ttl_ms
