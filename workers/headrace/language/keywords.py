"""Decides which terminal each lexeme is. No keyword is reserved, so that depends on where it stands.

The parser's state nearly always allows only one reading of a word. Where it allows both, as for `not` at
the start of an expression, both are tried on the next few lexemes and the one that gets further wins.
"""

from collections.abc import Sequence
from functools import partial

from lark.parsers.lalr_analysis import Shift

from headrace.language.durations import UNITS
from headrace.language.grammar import Grammar
from headrace.language.lexer import Lexeme

END = "$END"
_LOOKAHEAD = 16
# Words that are a terminal of their own before these others, since the parser looks only one token ahead.
_PHRASES: dict[str, tuple[str, ...]] = {
    "within": ("_WITHIN_GROUP", "group ("),
    "is": ("_IS_DISTINCT", "distinct from", "not distinct from"),
}
# After `not as`, these show that `as` is the name that is negated. Any other word is an alias for a field called `not`.
_NO_ALIASES = ("for", "and", "or", "is", "as", "from")


def _starts_alias(following: Sequence[Lexeme]) -> bool:
    match following:
        case [Lexeme("word", first), Lexeme("word" | "NAME" as kind, second)] if first.lower() == "as":
            return kind == "NAME" or second.lower() not in _NO_ALIASES
    return False


class Terminals:
    """Reads Lark's parse table. A `stack` is a list of its states."""

    def __init__(self, grammar: Grammar) -> None:
        self.spellings, table = grammar.spellings, grammar.table
        self._by_spelling = {spelling: name for name, spelling in self.spellings.items()}
        self._states = table.states
        self._final_states = set(table.end_states.values())

    def choose(self, stack: list[int], lexemes: Sequence[Lexeme], index: int, is_trial: bool = False) -> str:
        """The terminal of `lexemes[index]`, given the stack just before it."""
        terminal = self._likeliest(stack, lexemes, index)
        if terminal in (END, "NAME") or lexemes[index].kind != "word" or "NAME" not in self._states[stack[-1]]:
            return terminal
        as_keyword, as_name = self.after(stack, terminal), self.after(stack, "NAME")
        for ahead in range(index + 1, min(index + _LOOKAHEAD, len(lexemes) + 1)):
            if as_keyword is None or as_name is None or as_keyword == as_name:
                break
            # Two doubtful words may stand together, as in `sink stream global (`. Going deeper would not be linear.
            guess = partial(self.choose, is_trial=True) if ahead == index + 1 and not is_trial else self._likeliest
            as_keyword = self.after(as_keyword, guess(as_keyword, lexemes, ahead))
            as_name = self.after(as_name, guess(as_name, lexemes, ahead))
        return "NAME" if as_keyword is None and as_name is not None else terminal

    def expected(self, stack: list[int]) -> set[str]:
        """The terminals that may come next."""
        candidates = (symbol for symbol in self._states[stack[-1]] if symbol.isupper())
        return {terminal for terminal in candidates if self.after(stack, terminal) is not None}

    def after(self, stack: list[int], terminal: str) -> list[int] | None:
        """The stack once `terminal` is taken, or None if it can't come next."""
        stack = stack.copy()
        while step := self._states[stack[-1]].get(terminal):
            action, argument = step
            if action is Shift:
                return [*stack, argument]
            del stack[len(stack) - len(argument.expansion) :]
            stack.append(self._states[stack[-1]][argument.origin.name][1])
            if terminal == END and stack[-1] in self._final_states:
                return stack
        return None

    def _likeliest(self, stack: list[int], lexemes: Sequence[Lexeme], index: int) -> str:
        if index == len(lexemes):
            return END
        kind, value, _, _ = lexemes[index]
        if kind == "symbol":
            return self._by_spelling[value]
        if kind != "word":
            return kind
        allowed = self._states[stack[-1]]
        word = value.lower()
        if word in _PHRASES:
            terminal, *endings = _PHRASES[word]
            following = " ".join(lexeme.value.lower() for lexeme in lexemes[index + 1 : index + 4])
            if terminal in allowed and following.startswith(tuple(endings)):
                return terminal
        if word == "not" and "NAME" in allowed and _starts_alias(lexemes[index + 1 : index + 3]):
            return "NAME"
        if word in UNITS and "UNIT" in allowed:
            return "UNIT"
        keyword = self._by_spelling.get(word)
        return keyword if keyword is not None and keyword in allowed else "NAME"
