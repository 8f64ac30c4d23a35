"""What Macrometa, Siddhi or SQL offer and Headrace does not, each with the nearest alternative."""

from headrace.errors import ProgramError, Span

_PLATFORM = "needs Macrometa's platform"
_PYTHON = "write it in Python, with `CREATE FUNCTION f[python] ...` or a module given to `--import`"
_TABLE = "keep the values in a table: `CREATE TABLE Cache WITH (ttl='5 sec') (key string, value string)`"
_OF_VIEWS = (
    *("rollup", "cube", "grouping", "corr", "covar_pop", "covar_samp"),
    *("regr_slope", "regr_intercept", "regr_r2", "regr_count"),
)

# By a function's name, or else by its namespace with the colon: (why not, what instead).
_FUNCTIONS = {
    "js:": ("runs JavaScript, which Headrace does not", _PYTHON),
    "script:": ("runs JavaScript, which Headrace does not", _PYTHON),
    "fx": (f"calls an edge function, which {_PLATFORM}", _PYTHON),
    "cache:": (_PLATFORM, _TABLE),
    "memcache:": (_PLATFORM, _TABLE),
    "context:": (_PLATFORM, "read an environment variable instead, as in '${REGION}'"),
    "streamingml:": ("belongs to the machine-learning extension, which Headrace lacks", _PYTHON),
    "sentiment:": ("belongs to the sentiment extension, which Headrace lacks", _PYTHON),
    "pii:": ("belongs to the anonymising extension, which Headrace lacks", _PYTHON),
    "geo:": (
        "belongs to the geometry extension, which Headrace lacks",
        f"`geo:distance` gives the metres between two points; for more, {_PYTHON}",
    ),
    "rdbms:": ("runs raw SQL, which Headrace does not", "join to a `CREATE STORE T WITH (type='sql', url=...)` table"),
    **dict.fromkeys(_OF_VIEWS, ("is not available in an event query", "use it in a view, with `CREATE VIEW`")),
    **dict.fromkeys(
        ["any", "all"],
        ("can't be used here", "write `= ANY(items)` or `<> ALL(items)`, or compare with `list_min` or `list_max`"),
    ),
}

_BRIDGE = "bridge it to a Kafka topic, with Kafka Connect for instance, and use `type='kafka'`"
_TRANSPORTS = {
    "database": (f"writes to a collection, which {_PLATFORM}", "insert into a table: `CREATE TABLE` or `CREATE STORE`"),
    "query-worker": (
        f"runs a stored database query, which {_PLATFORM}",
        "join to a table in a SQL database: `CREATE STORE T WITH (type='sql', url=...)`",
    ),
    "file": ("is a transport that Headrace lacks", "leave the type out, and give the file to `headrace run --input`"),
}
# Each stands for its family too: `http-call`, `http-service-response`.
_OTHER_TRANSPORTS = {"http", "sse", "mqtt", "tcp", "jms", "grpc", "s3", "googlepubsub", "prometheus", "websocket"}
_OTHER_TRANSPORTS |= {"email", "nats", "rabbitmq", "cdc", "sqs", "pulsar", "kinesis"}


def refuse_function(name: str, span: Span) -> None:
    namespace, colon, _ = name.lower().partition(":")
    if refusal := _FUNCTIONS.get(namespace + colon):
        raise ProgramError(f"`{name}` {refusal[0]}", refusal[1], span)


def refuse_transport(role: str, name: str, span: Span) -> None:
    refusal = _TRANSPORTS.get(name.lower())
    if name.lower().partition("-")[0] in _OTHER_TRANSPORTS:
        refusal = ("is a transport that Headrace lacks: it reads and writes Kafka", _BRIDGE)
    if refusal:
        raise ProgramError(f"the {role} type `{name}` {refusal[0]}", refusal[1], span)


def script_language(name: str, span: Span) -> ProgramError:
    return ProgramError(
        f"functions in the language `{name}` are not supported",
        "write it as `CREATE FUNCTION f[python] return TYPE { return data[0] }`",
        span,
    )
