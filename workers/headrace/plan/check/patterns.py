"""Checks patterns and sequences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import limits, tree
from headrace.language.build_queries import mixed_connectives
from headrace.plan import model
from headrace.plan.check.context import Context
from headrace.plan.check.inputs import check_source, require_events
from headrace.plan.check.scope import TIMESTAMP, Row, Scope, input_row
from headrace.plan.expressions import NUMERIC, Choice, Constant, Expr, Field, IsNull, StepColumn, Type

_FIT_AN_OBJECT = (*NUMERIC, Type.STRING, Type.BOOL, Type.OBJECT)

Leaf = tree.Step | tree.Absent


def check_pattern(context: Context, pattern: tree.Pattern) -> tuple[model.Pattern, Scope]:
    connectives = {link.connective for link in links(pattern.body) if isinstance(link, tree.Chain)}
    if len(connectives) > 1:
        raise mixed_connectives(pattern.span)
    if len(leaves(pattern)) > limits.MAX_PATTERN_STEPS:
        hint = "repeat a step with a count such as `<5>`, or match a part in a query of its own"
        raise ProgramError(f"a pattern can have at most {limits.MAX_PATTERN_STEPS} steps", hint, pattern.span)
    checker = _PatternChecker(context, pattern, is_sequence="," in connectives)
    root = checker.element(pattern.body, leads=True)
    checked = model.Pattern(root, tuple(checker.steps), checker.is_sequence, pattern.within_ms, span=pattern.span)
    return checked, checker.scope_of_selector()


def links(link: tree.Link) -> Iterator[tree.Link]:
    """The link and all inside it, as written."""
    yield link
    match link:
        case tree.Chain():
            for inner in link.links:
                yield from links(inner)
        case tree.Logical():
            yield from links(link.left)
            yield from links(link.right)
        case tree.Every():
            yield from links(link.body)


def leaves(pattern: tree.Pattern) -> list[Leaf]:
    return [link for link in links(pattern.body) if isinstance(link, Leaf)]


class _PatternChecker:
    def __init__(self, context: Context, pattern: tree.Pattern, is_sequence: bool) -> None:
        self.context = context
        self.is_sequence = is_sequence
        self.leaves = leaves(pattern)
        self.steps: list[model.Step] = []
        self.rows = [
            self._row(number, context.lookup(leaf.source.stream).fields) for number, leaf in enumerate(self.leaves)
        ]
        references = set()
        for leaf in self.leaves:
            if isinstance(leaf, tree.Step) and leaf.reference:
                if leaf.reference.text in references:
                    raise ProgramError(
                        f"two steps are called `{leaf.reference.text}`", "rename one", leaf.reference.span
                    )
                references.add(leaf.reference.text)

    def element(self, link: tree.Link, leads: bool) -> model.Element:
        match link:
            case tree.Chain():
                elements = [self.element(inner, leads and not index) for index, inner in enumerate(link.links)]
                flat = (part for e in elements for part in (e.elements if isinstance(e, model.Then) else [e]))
                return model.Then(tuple(flat), span=link.span)
            case tree.Every():
                if self.is_sequence and not leads:
                    hint = "move it to the front, or link the steps with `->`"
                    raise ProgramError("in a sequence, `every` can only lead", hint, link.span)
                return model.Every(self.element(link.body, leads=False), span=link.span)
            case tree.Logical():
                return self._both(link)
            case tree.Absent():
                if link.for_ms is None:
                    hint = "write `not A for 5 sec`, or `not A and b=B`"
                    raise ProgramError("`not` needs to know how long to wait", hint, link.span)
                return model.Absent(self._step(link), link.for_ms, span=link.span)
            case tree.Step():
                return self._repeated(link, link.repeat) if link.repeat else self._step(link)

    def _repeated(self, step: tree.Step, repeat: tree.Repeat) -> model.Repeat:
        if repeat.by_sign and not self.is_sequence:
            hint = f"write `<{repeat.least}:{repeat.most or ''}>`"
            raise ProgramError("`+`, `*` and `?` belong to sequences, whose steps are linked by `,`", hint, repeat.span)
        if repeat.most is not None and repeat.most < max(1, repeat.least):
            raise ProgramError(
                "no number of events fits this count", "write `<least:most>`, as in `<2:5>`", repeat.span
            )
        return model.Repeat(self._step(step), repeat.least, repeat.most, span=step.span)

    def _both(self, both: tree.Logical) -> model.Both:
        operands: list[model.Step | model.Absent] = []
        for link, other, ahead in ((both.left, both.right, 1), (both.right, both.left, 0)):
            if isinstance(link, tree.Step) and not link.repeat:
                operands.append(self._step(link, ahead))
            elif isinstance(link, tree.Absent):
                if link.for_ms is None and (both.operator == "or" or isinstance(other, tree.Absent)):
                    hint = "write `not A for 5 sec`; only `not A and b=B` can do without"
                    raise ProgramError("`not` needs to know how long to wait", hint, link.span)
                operands.append(model.Absent(self._step(link, ahead), link.for_ms, span=link.span))
            else:
                hint = "match the larger part in a query of its own, and use its output here"
                raise ProgramError(f"`{both.operator}` links exactly two single steps", hint, link.span)
        return model.Both(both.operator, operands[0], operands[1], span=both.span)

    def _step(self, leaf: Leaf, ahead: int = 0) -> model.Step:
        """Its filter sees the steps before it, and `ahead` more: the other operand of `and` may come first."""
        number = len(self.steps)
        require_events(self.context, leaf.source.stream)

        def scope_over(fields: Sequence[Field]) -> Scope:
            own = self._candidate(number, fields)
            earlier, later = self.rows[:number], self.rows[number + 1 :]
            why = "a step's filter can use only its own event and the steps before it"
            return Scope([[own]], [*earlier, own, *later[:ahead]], later, why)

        checked = check_source(self.context, leaf.source, scope_over)
        for handler in checked.handlers:
            if isinstance(handler, model.WindowCall):
                hint = "limit a match's time with `within`, or run it in a query before this one"
                raise ProgramError(f"a step of a pattern can't use `{handler.name}`", hint, handler.span)
        self.rows[number] = self._row(number, checked.fields)
        self.steps.append(model.Step(number, checked, span=leaf.span))
        return self.steps[-1]

    def _is_repeated(self, number: int) -> bool:
        leaf = self.leaves[number]
        return isinstance(leaf, tree.Step) and leaf.repeat is not None

    def _row(self, number: int, fields: Sequence[Field]) -> Row:
        """A step as the filters of other steps see it: with no pick, its latest event."""
        leaf = self.leaves[number]
        label = (leaf.reference if isinstance(leaf, tree.Step) else None) or leaf.source.stream
        unpicked = -1 if self._is_repeated(number) else 0

        def read(index: int, type: Type, pick: int | None) -> Expr:
            return StepColumn(number, unpicked if pick is None else pick, index, type=type)

        return Row(label.text, leaf.source.stream.text, fields, read, can_pick=True)

    def _candidate(self, number: int, fields: Sequence[Field]) -> Row:
        """A step as its own filter sees it. `[last]` is the event before the candidate; `[0]` may be it."""
        held = self._row(number, fields)
        candidate = input_row(held.origin, held.origin, fields)

        def is_missing(pick: int) -> Expr:
            return IsNull(held.value(TIMESTAMP, pick), type=Type.BOOL)

        def read(index: int, type: Type, pick: int | None) -> Expr:
            if pick is None:
                return candidate.value(index)
            if pick < 0:
                return held.value(index, pick)
            newest = candidate.value(index)
            if pick > 0:
                newest = Choice(is_missing(pick - 1), Constant(None, type=type), newest, type=type)
            return Choice(is_missing(pick), newest, held.value(index, pick), type=type)

        return replace(held, read=read)

    def scope_of_selector(self) -> Scope:
        """A bare field is from its step's first event. `b.f` of a repeated step is the list of all its values."""

        def selected(number: int, as_list: bool) -> Row:
            def read(index: int, type: Type, pick: int | None) -> Expr:
                if pick is None and as_list and index != TIMESTAMP:
                    return StepColumn(
                        number, None, index, type=Type.OBJECT if type in _FIT_AN_OBJECT else Type.array(type)
                    )
                return StepColumn(number, pick or 0, index, type=type)

            return replace(self.rows[number], read=read)

        numbers = range(len(self.rows))
        return Scope([[selected(n, False) for n in numbers]], [selected(n, self._is_repeated(n)) for n in numbers])
