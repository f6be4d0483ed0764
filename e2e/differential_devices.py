"""Random cases of one node with devices, some of them taken, and one new pod with claims."""

import random
import uuid

from muster.sandbox.devices import claim, device, device_class, request, resource_slice, using
from muster.sandbox.objects import HOSTNAME, node, pod

NAMESPACE = "claims"
ROOT = "resource.kubernetes.io/pcieRoot"
THEMES = ["constraints", "taints", "options", "remote"]
POLICIES = [
    None,
    {"default": "2Gi", "validValues": ["2Gi", "4Gi"]},
    {"default": "2Gi", "validRange": {"min": "2Gi", "step": "2Gi"}},
    {"default": "1Gi", "validRange": {"min": "1Gi", "max": "4Gi"}},
]


class DeviceCase:
    """For 1.34 it leaves out partitions, capacities and `distinctAttribute`, which are alpha there.

    That kube-scheduler refuses claims with them that plainly fit, lets one request break `distinctAttribute`, and
    crashes on the capacity of an alternative.
    """

    def __init__(self, seed, minor_version):
        self._is_old = minor_version < 35
        self.random = random.Random(seed)
        self.seed, self.name, self.driver = seed, f"case-{seed}", f"d{seed}.example.com"
        self.themes = set(self.random.sample(THEMES if self._is_old else [*THEMES, "partitions", "shares"], 2))
        self.devices = [self._device(index) for index in range(self.random.randint(1, 6))]
        self.taken = self._taken()
        """The results of a claim that is allocated already."""
        claims = [self._claim(f"{self.name}-{index}") for index in range(self.random.choice([1, 1, 1, 2]))]
        spec = using(*(each["metadata"]["name"] for each in claims)) | {"nodeSelector": {HOSTNAME: self.name}}
        self.pod = pod(self.name, namespace=NAMESPACE, scheduler="default-scheduler", spec=spec)
        self.objects = [
            node(self.name, labels={"rack": self.name}),
            device_class(self.driver),
            *self._slices(),
            claim(f"{self.name}-taken", request(device_class=self.driver), namespace=NAMESPACE),
            *claims,
        ]

    def _chance(self, theme, probability):
        return theme in self.themes | {""} and self.random.random() < probability

    def _device(self, index):
        pick, more = self.random.choice, {}
        attributes = {"model": pick("ab"), "version": {"version": pick(["1.9.0", "1.10.0", "1.10.0-rc.1"])}}
        attributes |= {ROOT: pick(["x", "y"])} if self._chance("", 0.85) else {}
        memory = {"value": pick(["4Gi", "8Gi", "8G"])}
        if self._chance("shares", 0.6):
            more["allowMultipleAllocations"] = True
            memory |= {"requestPolicy": policy} if (policy := pick(POLICIES)) else {}
        elif self._chance("partitions", 0.8):
            more["consumesCounters"] = [{"counterSet": "card", "counters": {"slices": {"value": pick("1124")}}}]
        if self._chance("taints", 0.4):
            more["taints"] = [{"key": pick(["sick", "hot"]), "effect": pick(["NoSchedule", "NoExecute"])}]
        return device(f"dev-{index}", attributes, {"memory": memory}, **more)

    def _slices(self):
        counters = {"sharedCounters": [{"name": "card", "counters": {"slices": {"value": "4"}}}]}
        place, parts = {}, [{"devices": self.devices}]
        if "remote" in self.themes:
            rack = {"key": "rack", "operator": "In", "values": [self.name if self._chance("", 0.85) else "other"]}
            place = {"nodeName": None, "nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [rack]}]}}
        if "partitions" in self.themes:
            parts = [*parts, counters | {"devices": []}]
        pool = {"name": self.name, "generation": 1, "resourceSliceCount": len(parts)}
        for index, part in enumerate(parts):
            made = resource_slice(self.name, driver=self.driver, pool=pool, **part, **place)
            yield made | {"metadata": {"name": f"{self.name}-{index}"}}

    def _taken(self):
        results = []
        for each in self.random.sample(self.devices, self.random.choice([0, 0, 1, 1])):
            result = {"request": "gpu", "driver": self.driver, "pool": self.name, "device": each["name"]}
            share = {"shareID": str(uuid.UUID(int=self.seed, version=4)), "consumedCapacity": {"memory": "2Gi"}}
            results.append(result | (share if each.get("allowMultipleAllocations") else {}))
        return results

    def _claim(self, name):
        requests = [
            [self._request(f"option-{n}", exactly=False) for n in range(2)]
            if self._chance("options", 0.7)
            else self._request(f"request-{index}")
            for index in range(self.random.choice([1, 1, 2]))
        ]
        constraints = []
        if self._chance("constraints", 0.8):
            attribute = self.random.choice([ROOT, f"{self.driver}/model", f"{self.driver}/version"])
            is_distinct = not self._is_old and self._chance("", 0.33)
            constraints.append({"distinctAttribute" if is_distinct else "matchAttribute": attribute})
        return claim(name, *requests, namespace=NAMESPACE, constraints=constraints)

    def _request(self, name, exactly=True):
        pick, own, more = self.random.choice, f"device.attributes['{self.driver}']", {}
        expressions = [
            f"{own}.model == '{pick('ab')}'",
            f"{own}.version.isGreaterThan(semver('1.9.5'))",
            f"device.capacity['{self.driver}'].memory.compareTo(quantity('{pick(['4Gi', '8G'])}')) >= 0",
            "device.attributes['resource.kubernetes.io'].?pcieRoot.orValue('y') == 'y'",
        ]
        # 1.34 takes `All` among alternatives without checking that the devices are free.
        if "shares" not in self.themes and (exactly or not self._is_old) and self._chance("", 0.12):
            more["allocationMode"] = "All"
        elif not self._is_old and (self._chance("shares", 0.8) or self._chance("", 0.1)):
            more["capacity"] = {"requests": {"memory": pick(["1Gi", "2Gi", "3Gi", "5Gi"])}}
        if exactly and not self.themes & {"shares", "partitions"} and self._chance("", 0.1):
            more["adminAccess"] = True
        if self._chance("taints", 0.5):
            more["tolerations"] = [
                pick([{"operator": "Exists"}, {"key": "sick", "operator": "Exists", "effect": "NoSchedule"}])
            ]
        count = pick([1, 1, 1, 2])
        return request(name, count, pick(expressions) if self._chance("", 0.4) else "", self.driver, **more)
