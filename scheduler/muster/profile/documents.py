"""YAML, within stated limits."""

from typing import Any

import yaml

from muster.model.errors import InputError
from muster.model.limits import CONFIGURATION_BYTES, CONFIGURATION_VALUES

_DEEPEST = 32


def load(text: str) -> Any:
    if len(text.encode(errors="replace")) > CONFIGURATION_BYTES:
        raise InputError(f"it is past the limit of {CONFIGURATION_BYTES} bytes")
    try:
        _measure(text)
        documents = [each for each in yaml.safe_load_all(text) if each is not None]
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"it is not valid YAML: {where}{error.problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(f"it is not valid YAML: {str(error).partition(chr(10))[0]}") from None
    if len(documents) > 1:
        raise InputError(f"it has {len(documents)} YAML documents, and must have one")
    return documents[0] if documents else None


def _measure(text: str) -> None:
    """Counts values from the parser's events, so that nothing is built from a bomb of aliases."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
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
        if count > CONFIGURATION_VALUES:
            raise InputError(
                f"it is past the limit of {CONFIGURATION_VALUES} values, with its aliases written out"
            )
        if len(opened) > _DEEPEST:
            raise InputError(f"it is past the limit of {_DEEPEST} levels of nesting")
