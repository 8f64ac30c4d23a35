"""Turns a pattern's tree into linked steps."""

from headrace.operators.contracts import Context
from headrace.operators.patterns.absence import Silence, SilentOperand, Timed
from headrace.operators.patterns.filters import StepFilter
from headrace.operators.patterns.steps import EveryEvent, Node, Operand, Repeated
from headrace.plan.model import Absent, Both, Element, Every, Pattern, Repeat, Step, Then

# One step, or the two sides of an `and` or `or` with an absent side first. An attempt enters by its first node.
Stop = list[Node]


class Wiring:
    def __init__(self, pattern: Pattern, context: Context) -> None:
        self._pattern = pattern
        self._context = context
        self.stops: list[Stop] = []
        # Whether the pattern starts with `every`.
        self.loops = False
        self._add(pattern.root)
        self.first = self.stops[0][0]
        self.nodes = [node for stop in self.stops for node in stop]
        self.timed = [node for node in self.nodes if isinstance(node, Timed)]
        self._link()

    def readers(self, stream: str) -> list[Node]:
        """The steps that read the stream, in the order that they see an event."""
        steps = self._pattern.steps
        return [node for stop in reversed(self.stops) for node in stop if steps[node.number].input.name == stream]

    def _add(self, element: Element) -> None:
        in_sequence = self._pattern.is_sequence
        match element:
            case Then(elements):
                for inner in elements:
                    self._add(inner)
            case Every(inner):
                self._add_loop(inner)
            case Both(operator, left, right):
                sides = [self._operand(side, operator == "and") for side in (left, right)]
                sides[0].partner, sides[1].partner = sides[1], sides[0]
                self.stops.append(sorted(sides, key=lambda side: not side.is_absent))
            case Repeat(step, least, most):
                self.stops.append([Repeated(step.number, self._filter(step), in_sequence, least, most)])
            case Absent(step, for_ms):
                assert for_ms is not None
                self.stops.append([Silence(step.number, self._filter(step), in_sequence, max(for_ms, 1))])
            case Step(number):
                self.stops.append([Node(number, self._filter(element), in_sequence)])

    def _add_loop(self, inner: Element) -> None:
        start = len(self.stops)
        self.loops |= not start
        if not start and isinstance(inner, Step):
            self.stops.append([EveryEvent(inner.number, self._filter(inner), self._pattern.is_sequence)])
        else:
            self._add(inner)
        for node in self.stops[-1]:
            node.again = self.stops[start][0]
        last = self.stops[-1][0]
        if isinstance(last, Repeated) and all(map(is_optional, self.stops[start:])):
            last.renews_on_close = not self._pattern.is_sequence

    def _operand(self, side: Step | Absent, needs_both: bool) -> Operand:
        in_sequence = self._pattern.is_sequence
        if isinstance(side, Step):
            return Operand(side.number, self._filter(side), in_sequence, needs_both)
        for_ms = None if side.for_ms is None else max(side.for_ms, 1)
        operand = SilentOperand(side.step.number, self._filter(side.step), in_sequence, needs_both, for_ms)
        operand.has_one_chance = in_sequence and not self.loops
        return operand

    def _filter(self, step: Step) -> StepFilter:
        # A sequence must look at every attempt anyway, to end those that the event does not fit.
        return StepFilter(step, self._context, indexed=bool(self.stops) and not self._pattern.is_sequence)

    def _link(self) -> None:
        repeats: list[Repeated] = []
        for position, stop in enumerate(self.stops):
            for node in stop:
                node.leads = not position
                node.next = self.stops[position + 1][0] if position + 1 < len(self.stops) else None
                node.earlier_repeats = tuple(repeats)
                node.tied = [other for other in self.nodes if node.number in other.filter.tied_steps]
            repeats += (node for node in stop if isinstance(node, Repeated))
        for turn, timed in enumerate(self.timed):
            timed.turn = turn
        first, last = self.first, self.nodes[-1]
        if isinstance(first, SilentOperand):
            first.forgives = True
        if isinstance(first, Repeated) and first.in_sequence and not first.least and first.next:
            first.next.reopens = first
        if isinstance(last, Repeated) and (last.renews_on_close or all(map(is_optional, self.stops))):
            # Otherwise it would match without end, or before any event.
            last.least, last.renews_on_close = 1, False


def is_optional(stop: Stop) -> bool:
    return isinstance(stop[0], Repeated) and not stop[0].least
