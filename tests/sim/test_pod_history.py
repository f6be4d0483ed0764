"""The checks of `make chaos`, on watch events that are written by hand."""

from benchmarks.claim_history import ClaimHistory
from benchmarks.pod_history import GangSize, PodHistory
from muster.sandbox.objects import pod


def history():
    return PodHistory({"pair": GangSize(2, 3), "lone": GangSize(1, 4)}, {"node": 8})


def seen(gang, index, phase="Pending", uid="first", **metadata):
    body = pod(f"{gang}-{index}", group=gang, node="node") | {"status": {"phase": phase}}
    body["metadata"] |= {"uid": f"{gang}-{index}-{uid}", **metadata}
    return body


def after(*pods):
    watched = history()
    for each in pods:
        watched.observe(each, gone=False)
    return watched


def test_a_member_that_is_bound_without_room_for_the_rest_is_reported():
    watched = after(seen("lone", 0), seen("pair", 0))
    assert watched.half_placed == ["pair-0 was bound, with room for only 1 of 2 members"]


def test_a_gang_may_be_bound_member_by_member_in_room_that_has_been_freed():
    assert not after(seen("lone", 0), seen("lone", 0, "Succeeded"), seen("pair", 0), seen("pair", 1)).half_placed


def test_a_pod_may_run_again_only_after_an_eviction():
    again = seen("lone", 0, uid="second")
    assert after(seen("lone", 0), seen("lone", 0, "Succeeded"), again).ran_twice() == ["lone-0"]
    assert after(seen("lone", 0), seen("lone", 0, deletionTimestamp="now"), again).ran_twice() == []


def test_a_device_may_pass_from_claim_to_claim_but_not_be_in_two():
    def claim(uid):
        results = [{"pool": "a", "device": "gpu-0"}]
        return {"metadata": {"uid": uid}, "status": {"allocation": {"devices": {"results": results}}}}

    history = ClaimHistory()
    for uid, gone in ("1", False), ("1", False), ("1", True), ("2", False):
        history.observe(claim(uid), gone)
    assert history.doubled == []
    history.observe(claim("3"), gone=False)
    assert history.doubled == ["a/gpu-0 is in two claims"]
