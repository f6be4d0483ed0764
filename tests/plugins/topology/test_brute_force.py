"""The plugin against a search of every assignment."""

import pytest

from tests.plugins.topology.oracle import compare_placements


@pytest.mark.parametrize("seed", range(3))
def test_every_gang_gets_the_lowest_tier_that_could_hold_it(seed):
    judged = list(compare_placements(seed, gangs=40))
    assert [each for each in judged if each.tier != each.best_tier or not each.tightest] == []
    assert len({each.tier for each in judged}) >= 3
