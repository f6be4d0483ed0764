"""Parts of pods' specs, and storage objects."""

import json

from muster.sandbox.objects import HOSTNAME, manifest, nodes

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
STORAGE = "storage.k8s.io/v1"


def term(key=HOSTNAME, more=None, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **(more or {})}


def near(*terms):
    return {"affinity": {"podAffinity": {REQUIRED: list(terms)}}}


def apart(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}


def rather(side, pod_term):
    return {"affinity": {side: {PREFERRED: [{"weight": 50, "podAffinityTerm": pod_term}]}}}


def spread(pod_term, when="DoNotSchedule", **more):
    return {"topologySpreadConstraints": [pod_term | {"maxSkew": 1, "whenUnsatisfiable": when} | more]}


def node_term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def mounts(*claims):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]}


def ephemeral(name):
    return {"volumes": [{"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim("")["spec"]}}}]}


def storage_class(driver="kubernetes.io/no-provisioner", mode="WaitForFirstConsumer", **more):
    return manifest(STORAGE, "StorageClass", "disks", provisioner=driver, volumeBindingMode=mode, **more)


def claim(name, size="1Gi", mode="ReadWriteOnce", bound_to=None):
    spec = {"storageClassName": "disks", "accessModes": [mode], "resources": {"requests": {"storage": size}}}
    metadata = {"namespace": "default"}
    if bound_to:
        spec["volumeName"] = bound_to
        metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return manifest("v1", "PersistentVolumeClaim", name, metadata, spec=spec)


def volume(name, size="1Gi", on=None, kept_for=None):
    spec = {
        "storageClassName": "disks",
        "accessModes": ["ReadWriteOnce", "ReadWriteMany"],
        "capacity": {"storage": size},
        "csi": {"driver": "example.com", "volumeHandle": name},
    }
    if on:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [node_term(HOSTNAME, "In", on)]}}
    if kept_for:
        spec["claimRef"] = {"namespace": "default", "name": kept_for}
    return manifest("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})


def port(body):
    body["spec"]["containers"][0]["ports"] = [{"containerPort": 22, "hostPort": 22}]
    return body


def zones(cpu=4, **sizes):
    return [each for zone, size in sizes.items() for each in nodes(size, zone, cpu=cpu, labels={"zone": zone})]


def only(plugin, arguments=None, **switches):
    """A configuration with gangs and this one plugin."""
    plugins = [{"name": "gang"}, {"name": plugin, "arguments": arguments or {}, **switches}]
    return json.dumps({"actions": "enqueue, allocate, backfill", "tiers": [{"plugins": plugins}]})
