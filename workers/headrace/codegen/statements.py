"""Generated code as a tree of statements, which can be rearranged before it becomes text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Block:
    header: str
    body: list["Statement"] = field(default_factory=list)


@dataclass(frozen=True)
class HandOver:
    """A call that passes `key` and a chunk to a generated function."""

    function: str
    chunk: str

    def __str__(self) -> str:
        return f"{self.function}(key, {self.chunk})"


@dataclass(frozen=True)
class Increment:
    """Adds to a counter that nothing reads while a batch runs."""

    counter: str
    amount: str

    def __str__(self) -> str:
        return f"{self.counter} += {self.amount}"


Statement = str | Block | HandOver | Increment


class Code:
    """Collects the statements of one function."""

    def __init__(self) -> None:
        self.body: list[Statement] = []

    def line(self, *statements: Statement) -> None:
        self.body += statements

    def hand_over(self, function: str, chunk: str) -> None:
        self.body.append(HandOver(function, chunk))

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        outer, block = self.body, Block(header)
        outer.append(block)
        self.body = block.body
        yield
        self.body = outer


@dataclass
class Function:
    name: str
    parameters: str
    # Text for a comment, with no line break in it.
    about: str
    body: list[Statement]

    @property
    def callees(self) -> set[str]:
        return {statement.function for statement in flattened(self.body) if isinstance(statement, HandOver)}

    def __str__(self) -> str:
        definition = Block(f"def {self.name}({self.parameters})", self.body)
        return "\n".join(_lines([*[f"# {self.about}"] * bool(self.about), definition], ""))


def flattened(body: list[Statement]) -> Iterator[Statement]:
    """Every statement, at any depth."""
    for statement in body:
        yield statement
        if isinstance(statement, Block):
            yield from flattened(statement.body)


def is_other_branch(statement: Statement) -> bool:
    return isinstance(statement, Block) and (statement.header == "else" or statement.header.startswith("elif "))


def _lines(body: list[Statement], indent: str) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, Block):
            yield f"{indent}{statement.header}:"
            yield from _lines(statement.body or ["pass"], indent + "    ")
        else:
            yield f"{indent}{statement}"
