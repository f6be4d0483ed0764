"""The base of every plugin, and its arguments."""

import difflib
import math
from collections.abc import Iterable, Mapping

from muster.model.durations import parse_duration
from muster.model.errors import InputError


class Arguments:
    """A plugin's `arguments`. Those that it never reads are named in a warning."""

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        self._values = dict(values or {})
        self._read: set[str] = set()

    def number(self, key: str, default: float) -> float:
        value = self._get(key, default)
        try:
            number = float(str(value))
        except ValueError:
            number = math.nan
        if not 0 <= number <= 1e9:
            raise InputError(f"{key}: {value!r:.60} is not a number from 0 to 1e9")
        return number

    def flag(self, key: str, default: bool) -> bool:
        value = self._get(key, default)
        if (text := str(value).lower()) not in ("true", "false"):
            raise InputError(f"{key}: {value!r:.60} is neither true nor false")
        return text == "true"

    def always_on(self, key: str) -> None:
        """Accepts a switch that cannot be turned off. An attempt to do so is named in a warning."""
        if not self.flag(key, default=True):
            self._read.discard(key)

    def duration(self, key: str) -> float | None:
        value = self._get(key, None)
        try:
            return None if value is None else parse_duration(value)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None

    def names(self, key: str) -> list[str]:
        """A YAML list, or one string with commas."""
        value = self._get(key, "")
        items = value if isinstance(value, list) else str(value).split(",")
        return [name for item in items if (name := str(item).strip())]

    def section(self, key: str) -> "dict[str, Arguments]":
        """A mapping from names to further arguments."""
        value = self._get(key, {})
        if not (isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())):
            raise InputError(f"{key}: must be a mapping of mappings")
        return {str(name): Arguments(each) for name, each in value.items()}

    def warnings(self) -> list[str]:
        unread = [key for key in self._values if key not in self._read]
        return [
            f"the argument {key:.80} is not implemented, and has no effect.{suggestion(key, self._read)}"
            for key in unread
        ]

    def _get(self, key: str, default: object) -> object:
        self._read.add(key)
        value = self._values.get(key)
        return default if value is None else value


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns " Did you mean X?" to append to an error, or an empty string if no known name is close."""
    spelt = {name.lower(): name for name in sorted(known)}
    close = difflib.get_close_matches(word[:100].lower(), spelt, n=1, cutoff=0.75)
    return f" Did you mean {spelt[close[0]]}?" if close else ""


class Plugin:
    """A plugin is made anew for each configuration, and keeps no state between calls.

    An `Index` keeps counts for it.
    """

    def __init__(self, arguments: Arguments) -> None:
        """Reads the arguments. An `InputError` refuses the configuration."""
