import re
import subprocess
import sys
from pathlib import Path

import pytest

import muster.framework
from muster.profile import grammar
from muster.sandbox.objects import gang, nodes, pod, priority_class
from tests.world import World, configuration

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tenancy(tmp_path, monkeypatch):
    install = "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target"
    subprocess.run([sys.executable, "-m", *install, tmp_path, ROOT / "examples/plugin"], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    grammar.installed.cache_clear()
    yield configuration("preempt", "proportion", "name: tenancy, arguments: {tenancy.exempt: shared}")
    grammar.installed.cache_clear()


def test_a_plugin_in_a_package_of_its_own_is_loaded_and_binds_placement_and_eviction(tenancy):
    world = World(nodes(1), priority_class("high", 9), pod("first", namespace="a", cpu=1), config=tenancy)
    world.add(gang("second", 2, namespace="b", cpu=1), pod("guest", namespace="shared", cpu=1))
    assert world.bound("second", "guest") == (0, 1)
    assert "1 node(s) served another namespace" in world.message("second")
    assert world.delete("guest").add(pod("urgent", namespace="b", cpu=1, priority="high")).evicted() == ["first"]
    assert world.reap().bound("urgent", "second") == (1, 2)


def test_the_manual_names_all_that_the_framework_exports():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs/plugin-api.md").read_text()))
    assert set(muster.framework.__all__) <= named
