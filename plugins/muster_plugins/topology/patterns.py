"""Matches names against users' regular expressions. It uses RE2, whose time is linear and memory bounded."""

import functools
from collections.abc import Callable, Sequence

import re2

PATTERN_CHARACTERS = 4096

_OPTIONS = re2.Options()
_OPTIONS.max_mem = 128 * 1024
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True


@functools.lru_cache(maxsize=2**13)
def validation_error(pattern: str) -> str:
    """Returns why the pattern cannot be used, or an empty string if it can."""
    if len(pattern) > PATTERN_CHARACTERS:
        return f"it is past the limit of {PATTERN_CHARACTERS} characters"
    try:
        re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        return f"{error.args[0].decode(errors='replace')!r:.120}"
    return ""


def matches(pattern: str, name: str) -> bool:
    """Says whether one pattern matches a name. A pattern that cannot be used matches nothing."""
    return not validation_error(pattern) and bool(re2.search(pattern, name, _OPTIONS))


@functools.lru_cache(maxsize=2)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], Sequence[str]]:
    """Returns a function that lists the patterns which match a name.

    It runs only the patterns whose literal parts occur in the name, so that thousands of patterns stay cheap.
    """
    if not patterns:
        return lambda name: ()
    prefilter = re2.Filter()
    for pattern in patterns:
        prefilter.Add(pattern, _OPTIONS)
    prefilter.Compile()

    @functools.lru_cache(maxsize=2**15)
    def matched(name: str) -> Sequence[str]:
        return [patterns[index] for index in prefilter.Match(name) or ()]

    return matched
