"""What follows `->` or `->>`, as a JSONPath."""

from headrace.errors import ProgramError, Span


def json_path(key: str, *, is_position: bool, span: Span | None = None) -> str:
    if key == "$" or key.startswith(("$.", "$[")):
        return key
    if "'" in key or "\\" in key:
        raise ProgramError("this key can't follow `->`", "write its path, with `json:getString`", span)
    return f"$[{key}]" if is_position else f"$['{key}']"
