"""Objects that use every field that a codec reads, beside secrets wherever an object can hold one."""

from muster.sandbox.devices import claim, device_class, resource_slice
from muster.sandbox.objects import gang, manifest, namespace, node, pod, pod_group, priority_class, queue
from tests.explain.builders import job

SECRET = "hunter2"
_STORAGE = "storage.k8s.io/v1"
_HERE = {"namespace": "default"}
_TIME = "2027-01-01T00:00:00Z"
_SELECTOR = {"matchLabels": {"app": "web"}}
_NODES = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}]}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TERMS = {"storageClassName": "fast", "volumeMode": "Block", "accessModes": ["ReadWriteOnce"]}
_TERMS |= {"volumeAttributesClassName": "gold"}
_OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "uid-web", "controller": True}

_CONTAINER = {
    "name": "main",
    "image": "trainer:1",
    "command": [SECRET],
    "args": [SECRET],
    "env": [{"name": "TOKEN", "value": SECRET}],
    "livenessProbe": {"exec": {"command": [SECRET]}},
    "ports": [{"hostPort": 80, "protocol": "UDP", "hostIP": "10.0.0.1", "containerPort": 80}],
    "resources": {"requests": {"cpu": "1"}, "limits": {"nvidia.com/gpu": "1"}},
}
_SPEC = {
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER | {"name": "side", "restartPolicy": "Always"}],
    "imagePullSecrets": [{"name": SECRET}],
    "overhead": {"cpu": "10m"},
    "resources": {"requests": {"memory": "1Gi"}},
    "priority": 5,
    "priorityClassName": "high",
    "preemptionPolicy": "Never",
    "activeDeadlineSeconds": 60,
    "terminationGracePeriodSeconds": 5,
    "resourceClaims": [{"name": "gpu"}],
    "schedulingGates": [{"name": "hold"}],
    "nodeSelector": {"zone": "a"},
    "tolerations": [{"key": "a", "operator": "Exists", "effect": "NoSchedule"}, {"key": "b", "value": "c"}],
    "affinity": {"nodeAffinity": {_REQUIRED: _NODES}},
    "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "labelSelector": _SELECTOR}],
    "volumes": [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "b", "ephemeral": {"volumeClaimTemplate": {"metadata": {"annotations": {"a": SECRET}}}}},
        {"name": "c", "secret": {"secretName": SECRET}},
        {"name": "d", "awsElasticBlockStore": {"volumeID": "v"}},
        {"name": "e", "gcePersistentDisk": {"pdName": "v", "readOnly": True}},
        {"name": "f", "iscsi": {"iqn": "v", "readOnly": True, "secretRef": {"name": SECRET}}},
        {"name": "g", "rbd": {"monitors": ["m"], "pool": "p", "image": "i", "keyring": SECRET}},
    ],
}
_STATUS = {
    "phase": "Failed",
    "reason": "Evicted",
    "message": SECRET,
    "startTime": _TIME,
    "conditions": [
        {"type": "Ready", "status": "True"},
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes"},
    ],
    "initContainerStatuses": [{"name": "side", "resources": {"requests": {"cpu": "2"}}}],
    "containerStatuses": [
        {
            "name": "main",
            "resources": {"requests": {"cpu": "3"}},
            "allocatedResources": {"cpu": "4"},
            "state": {"terminated": {"startedAt": _TIME, "message": SECRET}},
        }
    ],
}
_WISHES = {
    "volcano.sh/sla-waiting-time": "1m",
    "volcano.sh/cooldown-time": "2m",
    "volcano.sh/task-priority": "3",
    "volcano.sh/task-spec": "worker",
    "volcano.sh/preemptable": "false",
    "volcano.sh/network-topology-highest-tier": "2",
    "muster/hold": '{"kind": "reservation"}',
    "muster/bound-by": "muster",
    "muster/running-estimate": "1h",
    "muster/admitted": _TIME,
}


def _with(body, metadata={}, **fields):  # noqa: B006
    return body | {"metadata": body["metadata"] | metadata} | fields


def _plain():
    subgroups = [{"name": "a", "subGroupSize": 2}]
    condition = {"type": "Unschedulable", "reason": "a", "message": "b", "lastTransitionTime": _TIME}
    marks = {"volume.kubernetes.io/selected-node": "n", "pv.kubernetes.io/bind-completed": "yes"}
    budget = {"observedGeneration": 2, "currentHealthy": 1, "desiredHealthy": 1, "disruptionsAllowed": 1}
    source = {"driver": "d", "volumeHandle": "h", "volumeAttributes": {"key": SECRET}}
    return [
        _with(
            node(
                "tainted",
                spec={"unschedulable": True, "taints": [{"key": "a", "value": "b", "effect": "NoExecute"}]},
            ),
            status={"allocatable": {"cpu": "1"}, "images": [{"names": ["trainer:1"], "sizeBytes": 5}]},
        ),
        node("small", cpu=2),
        namespace("team", labels={"a": "b"}, annotations={"scheduling.volcano.sh/queue-name": "q"}),
        priority_class("high", 5, globalDefault=True, preemptionPolicy="Never"),
        _with(
            queue(
                "q",
                {"muster/allowed-namespaces": "default"},
                weight=2,
                priority=1,
                parent="default",
                reclaimable=False,
                capability={"cpu": 9},
                deserved={"cpu": 2},
                guarantee={"resource": {"memory": "1Gi"}},
                dequeueStrategy="fifo",
                type="x",
                affinity={"nodeGroupAffinity": {_REQUIRED: ["a"]}},
            ),
            status={"state": "Closed", "allocated": {"cpu": "1"}, "pending": 1, "running": 2},
        ),
        _with(
            pod_group(
                "rich",
                2,
                queue="q",
                priorityClassName="high",
                minTaskMember={"worker": 1},
                minResources={"cpu": "1"},
                networkTopology={"highestTierAllowed": 1},
                subGroupPolicy=subgroups,
            ),
            {"annotations": _WISHES},
            status={"phase": "Running", "running": 1, "succeeded": 1, "failed": 1, "conditions": [condition]},
        ),
        _with(
            pod("rich", group="rich", annotations=_WISHES, spec=_SPEC),
            {"ownerReferences": [_OWNER], "deletionTimestamp": _TIME, "resourceVersion": "7"},
            status=_STATUS,
        ),
        *gang("train", 3, cpu=1),
        job("bert", plugins={"ssh": [f"--ssh-private-key={SECRET}"]}, tasks=[{"template": {"spec": _SPEC}}]),
        manifest(
            "apps/v1",
            "ReplicaSet",
            "web",
            _HERE | {"annotations": {"scheduling.volcano.sh/group-min-member": "2"}},
            spec={"template": {"spec": _SPEC}},
        ),
        manifest(
            "policy/v1",
            "PodDisruptionBudget",
            "web",
            _HERE | {"generation": 2},
            spec={"selector": _SELECTOR},
            status=budget | {"disruptedPods": {"web-0": _TIME}},
        ),
        manifest("v1", "ResourceQuota", "all", _HERE, spec={"hard": {"cpu": "9"}}, status={"used": {"cpu": "1"}}),
        manifest(
            "v1",
            "PersistentVolumeClaim",
            "data",
            _HERE | {"annotations": marks, "ownerReferences": [_OWNER]},
            spec=_TERMS | {"resources": {"requests": {"storage": "1Gi"}}, "selector": _SELECTOR, "volumeName": "disk"},
            status={"phase": "Lost"},
        ),
        manifest(
            "v1",
            "PersistentVolume",
            "disk",
            status={"phase": "Available"},
            spec=_TERMS
            | {"capacity": {"storage": "2Gi"}, "nodeAffinity": {"required": _NODES}, "csi": source}
            | {"claimRef": {"namespace": "default", "name": "data", "uid": "u"}},
        ),
        manifest("v1", "PersistentVolume", "azure", spec={"azureDisk": {"diskURI": "u"}}),
        manifest(
            _STORAGE,
            "StorageClass",
            "fast",
            provisioner="d",
            volumeBindingMode="WaitForFirstConsumer",
            parameters={"password": SECRET},
            allowedTopologies=[{"matchLabelExpressions": [{"key": "z", "values": ["a"]}]}],
        ),
        manifest(_STORAGE, "CSINode", "small", spec={"drivers": [{"name": "d", "allocatable": {"count": 2}}]}),
        manifest(_STORAGE, "CSIDriver", "d", spec={"storageCapacity": True}),
        manifest(
            _STORAGE,
            "CSIStorageCapacity",
            "c",
            _HERE,
            storageClassName="fast",
            capacity="1Ti",
            nodeTopology=_SELECTOR,
        ),
        manifest(
            "topology.volcano.sh/v1alpha1",
            "HyperNode",
            "rack",
            status={"nodeCount": 1},
            spec={
                "tier": 1,
                "tierName": "rack",
                "members": [{"type": "Node", "selector": {"exactMatch": {"name": "small"}}}],
            },
        ),
    ]


def _devices_and_native_groups():
    results = [{"request": "gpu", "driver": "gpu.example.com", "pool": "small", "device": "gpu-0"}]
    consumer = {"resource": "pods", "name": "rich", "uid": "uid-rich"}
    taint = {"taint": {"key": "sick", "effect": "NoSchedule"}, "deviceSelector": {"pool": "small"}}
    native = {"schedulingPolicy": {"gang": {"minCount": 2}}, "schedulingConstraints": {"topology": [{"key": "rack"}]}}
    scheduled = {"type": "PodGroupInitiallyScheduled", "status": "True", "reason": "Scheduled", "message": ""}
    return [
        device_class(extendedResourceName="example.com/gpu"),
        resource_slice("small", 2),
        _with(claim("gpu"), status={"allocation": {"devices": {"results": results}}, "reservedFor": [consumer]}),
        manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", "sick", spec=taint),
        manifest(
            "scheduling.k8s.io/v1beta1",
            "PodGroup",
            "native",
            _HERE,
            spec=native | {"disruptionMode": {"all": {}}, "priorityClassName": "high"},
            status={"conditions": [scheduled]},
        ),
    ]


def objects_with_every_field():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": SECRET}
    return [
        _with(each, {"annotations": each["metadata"].get("annotations", {}) | applied})
        for each in (*_plain(), *_devices_and_native_groups())
    ]
