"""Reads annotations and their options, and reports those that nothing read."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.language.durations import UNITS_HINT, duration_ms
from headrace.plan.check.context import Context
from headrace.plan.check.hints import choices, listed
from headrace.plan.expressions import Field

# How alike two names must be for one to count as a slip for the other.
_TYPO_LIKENESS = 0.75


class Options:
    """Keys ignore case. Reading an option takes it, and teaches `finish` its name."""

    def __init__(self, options: Iterable[tree.Option], subject: str, span: Span) -> None:
        self.subject = subject
        self.span = span
        self._left = list(options)
        self._known: list[str] = []

    def take_all(self, *keys: str) -> list[tree.Option]:
        self._known += keys
        wanted = {key.lower() for key in keys}
        taken = [option for option in self._left if option.key.lower() in wanted]
        self._left = [option for option in self._left if option.key.lower() not in wanted]
        return taken

    def take(self, *synonyms: str) -> tree.Option | None:
        taken = self.take_all(*synonyms)
        for other in taken[1:]:
            if other.value != taken[0].value:
                message = f"`{other.key or self.subject}` is given twice, with different values"
                raise ProgramError(message, "keep one", other.span)
        return taken[0] if taken else None

    def take_prefixed(self, *prefixes: str) -> list[tree.Option]:
        taken = [option for option in self._left if option.key.lower().startswith(prefixes)]
        self._left = [option for option in self._left if not option.key.lower().startswith(prefixes)]
        return taken

    def take_rest(self) -> list[tree.Option]:
        return self.take_prefixed("")

    def text(self, *synonyms: str) -> str | None:
        option = self.take(*synonyms)
        return option.value if option else None

    def duration_ms(self, *synonyms: str, least: int = 1) -> int | None:
        option = self.take(*synonyms)
        return as_duration_ms(option, least) if option else None

    def choice(self, key: str, allowed: Sequence[str]) -> str | None:
        option = self.take(key)
        if option and option.value.lower() not in allowed:
            raise ProgramError(
                f"`{key}` can't be '{option.value}'", choices(option.value, allowed, "choices"), option.span
            )
        return option.value.lower() if option else None

    def flag(self, key: str) -> bool | None:
        value = self.choice(key, ("true", "false"))
        return None if value is None else value == "true"

    def missing(self, key: str, example: str) -> ProgramError:
        """A required option is absent. A misspelt one is the likelier cause, so that is reported first."""
        self._refuse_typos()
        return ProgramError(f"{self.subject} needs the option `{key}`", f"add `{key}='{example}'`", self.span)

    def finish(self, context: Context) -> None:
        """Refuse whatever nothing read: an option that is ignored would give results that nobody asked for."""
        self._refuse_typos()
        for option in self._left:
            fault = f"has no option `{option.key}`" if option.key else "takes no value without a name"
            known = listed(filter(None, self._known))
            hint = f"remove it; its options are {known}" if known else "remove it"
            raise ProgramError(f"{self.subject} {fault}", hint, option.span)

    def _refuse_typos(self) -> None:
        for option in self._left:
            if meant := _slip_for(option.key, self._known):
                raise ProgramError(
                    f"{self.subject} has no option `{option.key}`", f"did you mean `{meant}`?", option.span
                )

    def expect(self, *keys: str) -> None:
        """Teach `finish` the names of options that are taken by prefix."""
        self._known += keys


class Annotations:
    """The annotations of one statement. As with `Options`, reading one takes it."""

    def __init__(self, annotations: Iterable[tree.Annotation], subject: str) -> None:
        self.subject = subject
        self._left = list(annotations)
        self._known: list[str] = []

    def take_all(self, name: str) -> list[Options]:
        self._known.append(name)
        taken = [annotation for annotation in self._left if annotation.name == name.lower()]
        self._left = [annotation for annotation in self._left if annotation.name != name.lower()]
        subject = f"a {name}" if name in ("source", "sink", "store", "table") else f"`@{name}`"
        return [Options(annotation.options, subject, annotation.span) for annotation in taken]

    def take(self, name: str) -> Options | None:
        self._left = list(dict.fromkeys(self._left))
        taken = self.take_all(name)
        if len(taken) > 1:
            raise ProgramError(f"`@{name}` is given twice, with different values", "keep one", taken[1].span)
        return taken[0] if taken else None

    def ignore(self, *names: str) -> None:
        for name in names:
            self.take_all(name)

    def finish(self, context: Context) -> None:
        for annotation in self._left:
            message = f"{self.subject} takes no annotation `@{annotation.name}`"
            if meant := _slip_for(annotation.name, self._known):
                raise ProgramError(message, f"did you mean `@{meant}`?", annotation.span)
            raise ProgramError(message, "remove it, or make it a comment", annotation.span)


def as_duration_ms(option: tree.Option, least: int = 1) -> int:
    value = duration_ms(option.value)
    name = f"`{option.key}`" if option.key else "this"
    if value is None:
        raise ProgramError(f"{name} must be a duration, not '{option.value}'", UNITS_HINT, option.span)
    if not least <= value < 2**62:
        raise ProgramError(f"{name} can't be {'zero' if value < least else 'that long'}", "write '1 hour'", option.span)
    return value


def position_of(name: str, fields: Sequence[Field], owner: str, span: Span) -> int:
    """Where a field that an option names is."""
    names = [field.name for field in fields]
    if name not in names:
        raise ProgramError(f"`{owner}` has no field `{name}`", choices(name, names, "fields"), span)
    return names.index(name)


def _slip_for(name: str, known: Iterable[str]) -> str | None:
    by_letters = {_letters(candidate): candidate for candidate in known if candidate}
    close = get_close_matches(_letters(name), by_letters, n=1, cutoff=_TYPO_LIKENESS)
    # Two swapped letters make a short name look very different.
    swapped = (letters for letters in by_letters if sorted(letters) == sorted(_letters(name)))
    meant = next(iter(close), None) or next(swapped, None)
    return by_letters[meant] if meant else None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
