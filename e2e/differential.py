"""Random cases of a few nodes, their pods and volumes, and one new pod that can fit only one of the nodes.

Cases share a cluster without touching: each has its own topology keys, storage classes and driver, and
its new pod asks for amounts that only its one node has. Unlike a selector, that changes no domain.
"""

import random

from muster.sandbox.objects import manifest, namespace, node, pod

SCHEDULER = "default-scheduler"
NAMESPACES = {"red": {"team": "ml"}, "green": {"team": "ml", "stage": "test"}, "blue": {}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
STORAGE = "storage.k8s.io/v1"
ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
POD_LABELS = {"role": ["a", "b"], "tier": ["x", "y"]}
NODE_LABELS = {"disk": ["ssd", "hdd", ""], "age": ["3", "12", "012", "old"]}
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
THEMES = ["nodes", "taints", "ports", "affinity", "anti-affinity", "repelled", "spread", "volumes"]
WEIGHTS = [2, 2, 1, 3, 2, 2, 4, 5]


def namespaces():
    return [namespace(name, labels=labels) for name, labels in NAMESPACES.items()]


class Case:
    def __init__(self, seed):
        self.seed, self.name = seed, f"case{seed}"
        self.random = random.Random(seed)
        self.themes = set(self.random.choices(THEMES, WEIGHTS, k=self.pick([1, 1, 2, 3])))
        self.driver = f"{self.name}.example.com"
        # Another case's node has more of one of these, and so too little of the other.
        self.seat = {"example.com/rising": 1 + seed, "example.com/falling": 10**12 - seed}
        self.namespace = self.pick(list(NAMESPACES))
        self.hosts = [f"{self.name}-{index}" for index in range(self.random.randint(2, 4))]
        self.storage, self.late_claims, self.claims = [], [], []
        if "volumes" in self.themes:
            self._stock_storage()
        self.nodes = [self._node(host) for host in self.hosts]
        self.running = [self._running_pod(index) for index in range(self.random.randint(1, 5))]
        self.terminating = [each for each in self.running if self.chance(0.15)]
        self.pod = self._pod(self.name, self.namespace, self._rules(), scheduler=SCHEDULER, **self.seat)

    def pick(self, choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, choices, least=1, most=2):
        return self.random.sample(choices, self.random.randint(least, min(most, len(choices))))

    def several(self, make, least=1, most=2):
        return [make() for _ in range(self.random.randint(least, most))]

    def _labels(self, known):
        return {key: self.pick(values) for key, values in known.items() if self.chance(0.8)}

    def _node(self, host):
        labels = self._labels(NODE_LABELS | {f"{self.name}/zone": ["1", "2"], f"{self.name}/rack": ["1", "2", ""]})
        labels |= {f"{self.name}/host": host} | {key: self.pick("ab") for key in (ZONE, OLD_ZONE) if self.chance(0.5)}
        spec = {}
        if "taints" in self.themes or ("spread" in self.themes and host != self.hosts[0]):
            keys = self.some(["gpu", "spot"], least=0)
            taints = [{"key": key, "value": self.pick(["", "yes"]), "effect": self.pick(EFFECTS)} for key in keys]
            spec = {"taints": taints, "unschedulable": self.chance(0.15)}
        return node(host, labels=labels, spec=spec, **(self.seat if host == self.hosts[0] else {}))

    def _pod(self, name, space, spec, **options):
        made = pod(name, namespace=space, spec=spec, **options)
        made["metadata"]["labels"] = self._labels(POD_LABELS)
        if "ports" in self.themes:
            made["spec"]["containers"][0]["ports"] = [self._port()]
            if self.chance(0.4):
                extra = {"name": "init", "image": "busybox", "ports": [self._port() | {"hostPort": 81}]}
                made["spec"]["initContainers"] = [extra | self.pick([{}, {"restartPolicy": "Always"}])]
        return made

    def _running_pod(self, index):
        space = self.namespace if self.chance(0.7) else self.pick(list(NAMESPACES))
        spec = {}
        if "repelled" in self.themes and self.chance(0.7):
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: self.several(self._pod_term)}}
        if "volumes" in self.themes and space == self.namespace:
            claim = self.pick(self.claims) if self.chance(0.3) else self._bound_claim(f"{self.name}-r{index}")
            spec["volumes"] = self._mounts([claim])
        host = self.pick([self.hosts[0], *self.hosts])
        return self._pod(f"{self.name}-r{index}", space, spec, node=host, scheduler="nobody")

    def _rules(self):
        spec, affinity = {"tolerations": self.several(self._toleration, 0, 3)}, {}
        if "nodes" in self.themes or ("spread" in self.themes and self.chance(0.3)):
            if self.chance(0.3):
                spec["nodeSelector"] = {"disk": self.pick(NODE_LABELS["disk"])}
            if self.chance(0.8):
                affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": self.several(self._node_term, 1, 3)}}
        for theme, field in ("affinity", "podAffinity"), ("anti-affinity", "podAntiAffinity"):
            if theme in self.themes:
                affinity[field] = {REQUIRED: self.several(self._pod_term)}
        if "spread" in self.themes:
            spec["topologySpreadConstraints"] = [self._spread(key) for key in self.some(self._topology_keys())]
        if "volumes" in self.themes:
            spec["volumes"] = self._mounts(self.claims)
        return spec | {"affinity": affinity}

    def _toleration(self):
        key = self.pick(["gpu", "spot", "gpu", "spot", "node.kubernetes.io/unschedulable", ""])
        match = {"value": self.pick(["", "yes"])} if key and self.chance(0.5) else {"operator": "Exists"}
        return {"key": key, "effect": self.pick(["", "", *EFFECTS])} | match

    def _port(self):
        return {
            "containerPort": 80,
            "hostPort": self.pick([80, 80, 81]),
            "protocol": self.pick(["TCP", "TCP", "UDP"]),
            "hostIP": self.pick(["", "0.0.0.0", "::", "192.0.2.1", "192.0.2.2"]),
        }

    def _requirement(self, known, numeric=()):
        key, operator = (
            self.pick(list(known)),
            self.pick(["In", "In", "NotIn", "Exists", "DoesNotExist", *numeric]),
        )
        if operator in numeric:
            return {"key": "age", "operator": operator, "values": [self.pick(["3", "5", "12", "old"])]}
        return {"key": key, "operator": operator, "values": self.some(known[key]) if "In" in operator else []}

    def _node_term(self, names=True):
        term = {"matchExpressions": self.several(lambda: self._requirement(NODE_LABELS, ("Gt", "Lt")), 0, 2)}
        if names and self.chance(0.3):
            field = {"key": "metadata.name", "operator": self.pick(["In", "NotIn"])}
            term["matchFields"] = [field | {"values": [self.pick(self.hosts)]}]
        return term

    def _selector(self):
        if self.chance(0.12):
            return self.pick([None, {}])
        if self.chance(0.5):
            return {"matchLabels": {"role": self.pick(POD_LABELS["role"])}}
        return {"matchExpressions": [self._requirement(POD_LABELS)]}

    def _topology_keys(self):
        return [f"{self.name}/{key}" for key in ("zone", "rack", "host")]

    def _pod_term(self):
        term = {"topologyKey": self.pick(self._topology_keys()), "labelSelector": self._selector()}
        if self.chance(0.25):
            term["namespaces"] = self.some(list(NAMESPACES))
        if self.chance(0.3):
            term["namespaceSelector"] = self.pick(
                [{}, {"matchLabels": {"team": "ml"}}, {"matchLabels": {"stage": "test"}}]
            )
        return term | self._label_keys(term["labelSelector"], self.pick(["matchLabelKeys", "mismatchLabelKeys"]))

    def _label_keys(self, selector, field):
        return {field: ["tier"]} if self.chance(0.25) and selector is not None and "tier" not in str(selector) else {}

    def _spread(self, key):
        selector, is_hard = self._selector(), self.chance(0.9)
        return self._label_keys(selector, "matchLabelKeys") | {
            "topologyKey": key,
            "labelSelector": selector,
            "maxSkew": self.pick([1, 1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule" if is_hard else "ScheduleAnyway",
            "minDomains": self.pick([None, None, 2, 3]) if is_hard else None,
            "nodeAffinityPolicy": self.pick([None, "Honor", "Ignore"]),
            "nodeTaintsPolicy": self.pick([None, "Honor", "Ignore"]),
        }

    def _mounts(self, claims):
        mounts = [{"persistentVolumeClaim": {"claimName": claim}} for claim in claims]
        if self.chance(0.25):
            disk = {"targetPortal": "192.0.2.1", "iqn": "iqn.2026-01.com.example:disk", "lun": 0}
            mounts.append({"iscsi": disk | {"readOnly": self.chance(0.5)}})
        return [mount | {"name": f"v{index}"} for index, mount in enumerate(mounts)]

    def _stock_storage(self):
        provisioner = self.pick([self.driver, "kubernetes.io/no-provisioner"])
        mode = "WaitForFirstConsumer" if self.chance(0.95) else "Immediate"
        allowed = [{"matchLabelExpressions": [{"key": "disk", "values": ["ssd", "hdd"]}]}] * self.chance(0.4)
        fields = {"provisioner": provisioner, "volumeBindingMode": mode, "allowedTopologies": allowed}
        self.storage += [
            manifest(STORAGE, "StorageClass", self.name, **fields),
            manifest(STORAGE, "CSIDriver", self.driver, spec={"storageCapacity": self.chance(0.5)}),
        ]
        if self.chance(0.5):
            driver = {"name": self.driver, "nodeID": "n", "allocatable": {"count": self.random.randint(1, 3)}}
            self.storage.append(manifest(STORAGE, "CSINode", self.hosts[0], spec={"drivers": [driver]}))
        for index in range(self.random.randint(0, 2)):
            sizes = {key: self.pick(["1Gi", "2Gi", "9Gi"]) for key in self.some(["capacity", "maximumVolumeSize"])}
            where = self.pick([None, {}, {}, {"matchLabels": {"disk": "ssd"}}])
            fields = {"storageClassName": self.name, "nodeTopology": where} | sizes
            self.storage.append(manifest(STORAGE, "CSIStorageCapacity", f"{self.name}-{index}", **fields))
        for index in range(self.pick([1, 1, 2])):
            name = f"{self.name}-c{index}"
            self.claims.append(self._bound_claim(name) if self.chance(0.45) else self._late_claim(name, index))
        # Sizes differ, since kube-scheduler breaks a tie between volumes by chance.
        for size in self.some([1, 2, 3, 4, 5], 0, 5) if self.late_claims else ():
            self._volume(f"{self.name}-free{size}", size, self.some(["ReadWriteOnce", "ReadWriteMany"], 1, 2))

    def _volume(self, name, size, modes, **spec):
        labels = self._labels({"speed": ["fast", "slow"]})
        if self.chance(0.35):
            labels[self.pick([ZONE, OLD_ZONE])] = self.pick(["a", "b", "a__b"])
        if self.chance(0.4):
            terms = self.several(lambda: self._node_term(names=False))
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        spec |= {
            "storageClassName": self.name,
            "capacity": {"storage": f"{size}Gi"},
            "accessModes": modes,
            "volumeMode": "Block" if self.chance(0.1) else "Filesystem",
            "csi": {"driver": self.driver, "volumeHandle": name},
        }
        self.storage.append(manifest("v1", "PersistentVolume", name, {"labels": labels}, spec=spec))

    def _claim(self, name, size, modes, annotations, **spec):
        spec |= {
            "storageClassName": self.name,
            "accessModes": modes,
            "resources": {"requests": {"storage": f"{size}Gi"}},
        }
        metadata = {"namespace": self.namespace, "annotations": annotations}
        self.storage.append(manifest("v1", "PersistentVolumeClaim", name, metadata, spec=spec))
        return name

    def _bound_claim(self, name):
        modes = [self.pick(["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"])]
        if self.chance(0.97):
            self._volume(name, 1, modes, claimRef={"namespace": self.namespace, "name": name})
        return self._claim(name, 1, modes, {"pv.kubernetes.io/bind-completed": "yes"}, volumeName=name)

    def _late_claim(self, name, index):
        if self.chance(0.03):
            return name  # It does not exist.
        self.late_claims.append(name)
        selector = {"matchLabels": {"speed": "fast"}} if self.chance(0.2) else None
        modes = [self.pick(["ReadWriteOnce", "ReadWriteMany"])]
        return self._claim(name, self.pick([1, 3]) + index, modes, {}, selector=selector)
