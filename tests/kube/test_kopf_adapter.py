"""Names each thing that `kopf_adapter` uses and kopf does not promise, so that a new kopf fails here with the cause."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import muster

SOURCE = Path(muster.__file__).parent
NEEDED = [
    ("kopf._core.engines.peering:Identity", r"NewType", "the type of an operator's identity"),
    ("kopf._core.reactor.inventory:ResourceMemories", r"async def recall\(", "the method that `_NoMemories` replaces"),
    ("kopf._core.reactor.running:spawn_tasks", r"memories:", "a way to pass `_NoMemories`"),
    ("kopf._cogs.clients.api:request", r"session\.request\(\s+method=\w+,\s+url=", "the call that `_Session` answers"),
    ("kopf._cogs.clients.api:iter_jsonlines", r"content\.iter_chunked\(", "the way in which `_Response` is read"),
    (
        "kopf._cogs.clients.watching:watch_objs",
        r"params\['resourceVersion'\]",
        "the version that a stream resumes from",
    ),
]


@pytest.mark.parametrize(("name", "pattern", "purpose"), NEEDED, ids=[name for name, *_ in NEEDED])
def test_kopf_still_has(name, pattern, purpose):
    module, _, attribute = name.partition(":")
    found = getattr(importlib.import_module(module), attribute, None)
    assert found, f"kopf no longer has {name}, which is {purpose}"
    source = inspect.getsource(found) if inspect.isfunction(found) or inspect.isclass(found) else repr(type(found))
    assert re.search(pattern, source), f"{name} has changed, and may no longer give {purpose}"


def test_no_other_module_imports_kopf():
    def imports_kopf(path):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        names = [each.module or "" for each in nodes if isinstance(each, ast.ImportFrom)]
        names += [alias.name for each in nodes if isinstance(each, ast.Import) for alias in each.names]
        return any(name.partition(".")[0] == "kopf" for name in names)

    mentions = (path for path in SOURCE.rglob("*.py") if b"kopf" in path.read_bytes())
    assert [path.name for path in mentions if imports_kopf(path)] == ["kopf_adapter.py"]
