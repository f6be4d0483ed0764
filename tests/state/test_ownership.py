"""Each piece of a gang's state is written by one module, so that its rules can be read in one place."""

import ast
from pathlib import Path

import pytest

import muster

SOURCE = Path(muster.__file__).parent
CORE = "state", "framework", "quota", "placement", "eviction", "reservation", "actions", "engine", "explain"
OWNERS = {
    "state/holds.py": ("hold", "reserve_after"),
    "state/runs.py": (
        "admitted",
        "started",
        "was_scheduled",
        "scheduled_minimum",
        "last_start",
        "last_active",
        "status_restored",
    ),
    "engine/bind_waits.py": ("bind_wait", "needs_dry_run"),
    "engine/gang_membership.py": ("owner_wait",),
}


def writers(attribute):
    return {
        str(path.relative_to(SOURCE))
        for package in CORE
        for path in (SOURCE / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == attribute and isinstance(node.ctx, ast.Store)
    }


@pytest.mark.parametrize("owner", OWNERS)
def test_only_the_owner_writes_its_part_of_a_gang(owner):
    assert {name: writers(name) for name in OWNERS[owner]} == {name: {owner} for name in OWNERS[owner]}
