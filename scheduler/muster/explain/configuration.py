"""Reads a configuration leniently, since it may be invalid or may use plugins that only Volcano has."""

import contextlib
from collections.abc import Iterator
from typing import Any

import yaml

from muster.codec.fields import Json
from muster.codec.yaml_documents import load
from muster.framework.profile import Profile
from muster.model.errors import InputError
from muster.profile import parse
from muster.profile.grammar import installed
from muster.profile.vocabulary import UNIMPLEMENTED_PLUGINS


def runnable_profile(text: str, last_good: str | None = None) -> tuple[Profile, list[str]]:
    """Returns the profile to run the engine with, and notes on how it differs from the configuration's text."""
    try:
        profile, notes = parse(text), []
    except InputError as error:
        profile, instead = _fallback(text, last_good)
        notes = [f"The configuration is invalid, so {instead}: {error}"]
    return profile, [*notes, *(f"Configuration: {each}" for each in profile.warnings)]


def _fallback(text: str, last_good: str | None) -> tuple[Profile, str]:
    with contextlib.suppress(InputError):
        if last_good is not None:
            return parse(last_good), "the last good one is used"
    with contextlib.suppress(InputError):
        document = load(text)
        for plugins in _tiers(document):
            plugins[:] = (each for each in plugins if _name(each) in {*installed(), *UNIMPLEMENTED_PLUGINS})
        return parse(yaml.safe_dump(document)), "unknown plugins are left out"
    return parse(""), "the default is used"


def without_credentials(text: str) -> str:
    """Empties Volcano's `metrics` section and the arguments of plugins that are not installed.

    Both may contain passwords, and muster reads neither, so they stay out of snapshots.
    """
    try:
        document = load(text)
    except InputError:
        return "actions: [  # What stood here was not valid YAML, and could not be cleared of credentials.\n"
    sensitive: list[tuple[Json, str]] = [(document, "metrics")] if isinstance(document, dict) else []
    for plugins in _tiers(document):
        sensitive += [
            (each, "arguments") for each in plugins if isinstance(each, dict) and _name(each) not in installed()
        ]
    for parent, key in sensitive:
        if key in parent:
            parent[key] = {}
    return "" if document is None else yaml.safe_dump(document, sort_keys=False)


def _tiers(document: Any) -> Iterator[list[Any]]:
    tiers = document.get("tiers") if isinstance(document, dict) else None
    for tier in tiers if isinstance(tiers, list) else ():
        if isinstance(tier, dict) and isinstance(tier.get("plugins"), list):
            yield tier["plugins"]


def _name(entry: object) -> str:
    return str(entry.get("name")).strip() if isinstance(entry, dict) else ""
