"""Names queries and partitions. State is stored under these names, so none may depend on a statement's position."""

from collections import Counter
from collections.abc import Collection, Sequence

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan.check.context import Context
from headrace.plan.check.options import Annotations
from headrace.plan.check.queries import names_read
from headrace.plan.identity import statement_digest

Named = tree.Query | tree.Partition


def name_all(context: Context, statements: Sequence[Named], taken: Collection[str]) -> dict[int, str]:
    """Names by the `id` of each statement and each query in a partition. None is among `taken`."""
    groups = [statements, *(block.queries for block in statements if isinstance(block, tree.Partition))]
    given = {key: name for group in groups for key, name in _given_names(context, group).items()}
    everything = [statement for group in groups for statement in group]
    wanted = [given.get(id(statement)) or _made_up(statement) for statement in everything]
    wishes = Counter([*wanted, *taken])
    names: dict[int, str] = {}
    used = Counter[str]()
    for statement, name in zip(everything, wanted, strict=True):
        if wishes[name] > 1:
            name += "-query" if name in taken and wishes[name] == 2 else f"-{statement_digest(statement)}"
        used[name] += 1
        # Only identical statements still clash, and their order can't matter.
        names[id(statement)] = name if used[name] == 1 else f"{name}-{used[name]}"
    return names


def _given_names(context: Context, group: Sequence[Named]) -> dict[int, str]:
    holders: dict[str, Named] = {}
    for statement in group:
        annotations = Annotations(statement.annotations, "a query")
        options = annotations.take("info") or annotations.take("name")
        if options is None:
            continue
        name = options.text("name", "")
        options.take("description")
        options.finish(context)
        if name and (first := holders.setdefault(name, statement)) is not statement:
            raise ProgramError(f"the name '{name}' is taken, on line {first.span.line}", "rename one", options.span)
    return {id(statement): name for name, statement in holders.items()}


def _made_up(statement: Named) -> str:
    if isinstance(statement, tree.Partition):
        return "-".join(["partition", *(key.stream.text for key in statement.keys)])
    inputs = "-".join(dict.fromkeys(name.text for name in names_read(statement.input)))
    return f"{inputs}-to-{statement.action.target.text if statement.action.target else 'nowhere'}"
