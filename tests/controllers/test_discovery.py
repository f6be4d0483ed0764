"""A configuration of discovery that cannot be read is reported on its ConfigMap."""

import pytest

from muster.model.objects import Ref
from tests.controllers.world import World

CONFIGMAP = Ref("v1", "ConfigMap", "volcano-system", "volcano-controller-configmap", "uid")
ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("networkTopologyDiscovery:\n\t- source: label", "is indented with a tab"),
        ("since: 2026-13-45", "not valid YAML"),
        (ALIASES, "past the limit"),
        ("networkTopologyDiscovery: [{enabled: true}]", "source"),
    ],
    ids=["tab", "date", "aliases", "field"],
)
def test_an_unreadable_configuration_is_reported_with_its_key_and_the_cause(text, cause):
    world = World()
    world.controllers.configure(CONFIGMAP, {"volcano-controller.conf": text})
    said = world.settle().said()
    assert said.startswith("volcano-controller.conf")
    assert cause in said
