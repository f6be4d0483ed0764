"""YAML, within stated limits."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from muster.codec.text import decode
from muster.model.errors import InputError
from muster.model.limits import CONFIGURATION_BYTES, CONFIGURATION_VALUES

_DEEPEST = 32
_PASTED = {
    re.compile(r"^ *\t"): "is indented with a tab, and YAML allows only spaces",
    re.compile("\N{NO-BREAK SPACE}"): "has a no-break space, which YAML does not take for a space",
    re.compile(r"^ *```"): "is the fence of a Markdown code block",
}
"""These come with text that was copied from a page or a chat, and the parser's own errors do not name them."""


def load(text: str, loader: Any = yaml.SafeLoader) -> Any:
    if len(text.encode(errors="replace")) > CONFIGURATION_BYTES:
        raise InputError(f"it is past the limit of {CONFIGURATION_BYTES} bytes")
    documents = load_all(text, CONFIGURATION_VALUES, loader)
    if len(documents) > 1:
        raise InputError(f"it has {len(documents)} YAML documents, and must have one")
    return documents[0] if documents else None


def load_all(text: str | bytes, most_values: int, loader: Any = yaml.SafeLoader, deepest: int = _DEEPEST) -> list[Any]:
    """The documents that are not empty."""
    try:
        _measure(yaml.parse(text, loader), most_values, deepest)
        return [each for each in yaml.load_all(text, loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = _likely_cause(text, error.problem_mark.line + 1) if error.problem_mark else ""
        raise InputError(f"it is not valid YAML: {where}{error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(f"it is not valid YAML: {str(error).partition(chr(10))[0]}") from None


def _likely_cause(text: str | bytes, line: int) -> str:
    """Looks at the line of an error and at the one before, because the parser often notices a mistake one line late."""
    lines = (text if isinstance(text, str) else decode(text)).split("\n", line)
    for number, content in list(enumerate(lines, 1))[max(line - 2, 0) : line]:
        for pattern, cause in _PASTED.items():
            if pattern.search(content):
                return f" (line {number} {cause})"
    return ""


def _measure(events: Iterable[yaml.Event], most_values: int, deepest: int) -> None:
    """Counts values from the parser's events, so that nothing is built from a bomb of aliases."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise InputError(f"the alias {event.anchor} is inside its own anchor")
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            count += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if count > most_values:
            raise InputError(f"it is past the limit of {most_values} values, with its aliases written out")
        if len(opened) > deepest:
            raise InputError(f"it is past the limit of {deepest} levels of nesting")
