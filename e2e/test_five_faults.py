"""The faults that `muster demo` plays."""

import pytest

from muster.sandbox import scenarios
from muster.sandbox.waiting import UnmetError


@pytest.mark.parametrize("fault", scenarios.FAULTS, ids=lambda fault: fault.__name__)
async def test_the_fault_does_not_happen(cluster, muster, fault):
    await fault(cluster)
    assert await muster.ready()


async def test_the_check_catches_a_scheduler_that_knows_no_gangs(cluster):
    await cluster.start_kube_scheduler("volcano")
    with pytest.raises(UnmetError, match="no member is bound"):
        await scenarios.gang_too_large(cluster)
