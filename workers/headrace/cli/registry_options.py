"""The options that reach a Schema Registry, for the commands that have no topology to name one."""

import os
from collections.abc import Sequence
from typing import Annotated, Final
from urllib.parse import urlsplit

import typer

from headrace.errors import HeadraceError
from headrace.language.lexer import Lexer

_VARIABLE: Final = "HEADRACE_SCHEMA_REGISTRY"
_SECRET_WORDS: Final = ("user.info", "password", "secret", "token")

RegistryUrl = Annotated[
    str | None,
    typer.Option("--schema-registry", "--registry", metavar="URL", envvar=_VARIABLE, help="For Avro and Protobuf."),
]
RegistryOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--registry-option",
        metavar="NAME=VALUE",
        help="A setting of the registry's client, such as 'basic.auth.user.info=${LOGIN}'. May be repeated.",
    ),
]


class RegistrySettings:
    """`used` has a source's options that reach the registry, and `written` the same as a topology may show them."""

    def __init__(self, url: str | None, pairs: Sequence[str] | None) -> None:
        self.used: dict[str, str] = {}
        self.written: dict[str, str] = {}
        # The variables that stand for secrets in `written`, and are not set to them.
        self.unset: list[str] = []
        if url is None:
            return
        url = url if "://" in url else f"http://{url}"
        self._add(
            "schema.registry", url, _VARIABLE if any("@" in urlsplit(one).netloc for one in url.split(",")) else None
        )
        for pair in pairs or ():
            name, equals, value = pair.partition("=")
            if not equals:
                raise HeadraceError("each --registry-option must be NAME=VALUE")
            variable = f"REGISTRY_{name.upper().replace('.', '_')}"
            self._add(
                f"schema.registry.{name}", value, variable if any(word in name for word in _SECRET_WORDS) else None
            )

    def _add(self, name: str, value: str, secret_variable: str | None) -> None:
        self.used[name] = Lexer(value, name, os.environ).fill(value, 0, len(value))
        is_exposed = secret_variable and self.used[name] == value
        self.written[name] = f"${{{secret_variable}}}" if is_exposed else value
        if secret_variable and is_exposed and os.environ.get(secret_variable) != value:
            self.unset.append(secret_variable)
