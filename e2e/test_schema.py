"""Every field that the API server knows in a Pod or a Node is either read, or listed here."""

from typing import Any

import pytest

from muster.codec.cluster import NODE
from muster.codec.pods import POD

NO_BEARING = {
    "PodSpec": """automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
        evictionResponders hostAliases hostIPC hostPID hostname hostnameOverride imagePullSecrets os readinessGates
        runtimeClassName securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace
        subdomain""",  # Admission turns a runtime class into overhead, a node selector and tolerations.
    "Container": """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
        securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
        workingDir""",
    "ContainerPort": "containerPort name",
    "ContainerRestartRule": "exitCodes",
    "ResourceRequirements": "claims",
    "Toleration": "tolerationSeconds",
    "VolumeMount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
    "Volume": """azureDisk azureFile cephfs cinder configMap csi downwardAPI emptyDir fc flexVolume flocker gitRepo
        glusterfs hostPath image nfs photonPersistentDisk portworxVolume projected quobyte scaleIO secret storageos
        vsphereVolume""",
    "AWSElasticBlockStoreVolumeSource": "fsType partition readOnly",
    "GCEPersistentDiskVolumeSource": "fsType partition",
    "ISCSIVolumeSource": """chapAuthDiscovery chapAuthSession fsType initiatorName iscsiInterface lun portals secretRef
        targetPortal""",
    "PersistentVolumeClaimVolumeSource": "readOnly",
    "RBDVolumeSource": "fsType keyring secretRef user",
    "PodStatus": """ephemeralContainerStatuses hostIP hostIPs message observedGeneration podIP podIPs qosClass resize
        volumeHealth""",
    "PodCondition": "lastProbeTime lastTransitionTime observedGeneration",
    "PodExtendedResourceClaimStatus": "requestMappings",
    "ContainerStatus": """allocatedResourcesStatus containerID image imageID lastState ready started stopSignal user
        volumeMounts""",
    "ContainerState": "running waiting",
    "ContainerStateTerminated": "containerID exitCode finishedAt message reason signal",
    "NodeSpec": "configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
    "Taint": "timeAdded",
    "NodeStatus": """addresses capacity conditions config daemonEndpoints features nodeInfo phase runtimeHandlers
        volumesAttached volumesInUse""",
}
NOT_HONOURED = {"PodStatus": "nodeAllocatableResourceClaimStatuses"}
"""These do bear on scheduling, and docs/placement.md says that they are not read."""
READ_WHOLE = {
    "Affinity": "nodeAffinity podAffinity podAntiAffinity",
    "LabelSelector": "matchExpressions matchLabels",
    "LabelSelectorRequirement": "key operator values",
    "NodeSelector": "nodeSelectorTerms",
    "NodeSelectorRequirement": "key operator values",
    "NodeSelectorTerm": "matchExpressions matchFields",
    "PodAffinityTerm": "labelSelector matchLabelKeys mismatchLabelKeys namespaceSelector namespaces topologyKey",
    "PodSchedulingGroup": "podGroupName",
    "PreferredSchedulingTerm": "preference weight",
    "TopologySpreadConstraint": """labelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy
        topologyKey whenUnsatisfiable""",
    "WeightedPodAffinityTerm": "podAffinityTerm weight",
    "WorkloadReference": "name podGroup podGroupReplicaKey",
} | dict.fromkeys(
    ["NodeAffinity", "PodAffinity", "PodAntiAffinity"],
    "preferredDuringSchedulingIgnoredDuringExecution requiredDuringSchedulingIgnoredDuringExecution",
)
"""What the decoders read inside the fields that a snapshot keeps whole."""


def resolved(schema, schemas):
    """Returns the name and the schema of a field's type, or of its items' type."""
    while "$ref" not in schema and (inner := schema.get("allOf", [schema.get("items")])[0]):
        schema = inner
    name = schema.get("$ref", "").rpartition("/")[2]
    return name.rpartition(".")[2], schemas.get(name, schema)


def unknown_fields(schema, read, schemas):
    name, schema = resolved(schema, schemas)
    read = read[0] if isinstance(read, list) else read
    read = dict.fromkeys(READ_WHOLE.get(name, "").split(), Any) if read is Any else read
    listed = f"{NO_BEARING.get(name, '')} {NOT_HONOURED.get(name, '')}".split()
    for field, inner in schema.get("properties", {}).items():
        if field not in read and field not in listed:
            yield f"{name}.{field}"
        elif read.get(field):
            yield from unknown_fields(inner, read[field], schemas)


@pytest.mark.parametrize("kind", [POD, NODE], ids=lambda kind: kind.name)
async def test_no_field_is_unknown(cluster, kind):
    schemas = (await cluster.request("GET", "/openapi/v3/api/v1"))["components"]["schemas"]
    parts = schemas[f"io.k8s.api.core.v1.{kind.name}"]["properties"]
    spec, status = (parts[each] for each in ("spec", "status"))
    assert set(unknown_fields(spec, kind.snapshot_fields["spec"], schemas)) == set()
    assert set(unknown_fields(status, kind.snapshot_fields["status"], schemas)) == set()
    assert set(unknown_fields(spec, {}, schemas)), "the walk finds nothing at all"
