import pytest

from muster.codec import cluster, jobs, pods
from muster.codec.kinds import KINDS


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (pods.POD.path(), "/api/v1/pods"),
        (pods.POD.path("team", "a"), "/api/v1/namespaces/team/pods/a"),
        (cluster.NODE.path(name="a/b?c"), "/api/v1/nodes/a%2Fb%3Fc"),
        (jobs.VOLCANO_JOB.path("team"), "/apis/batch.volcano.sh/v1alpha1/namespaces/team/jobs"),
    ],
)
def test_a_kind_knows_its_url_paths(path, expected):
    assert path == expected


def test_a_new_leader_lists_pods_volumes_and_every_dialect_of_pod_group_again():
    relisted = {"Pod", "PodGroup", "PersistentVolumeClaim", "PersistentVolume", "ResourceClaim"}
    assert [kind.key for kind in KINDS if kind.written] == [kind.key for kind in KINDS if kind.name in relisted]
