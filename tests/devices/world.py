"""A world in which the controller manager makes and clears claims, and no device may be in two of them."""

from collections import Counter

from muster.model.devices import FINALIZER
from tests.world import World


def results(claim):
    return claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])


class DeviceWorld(World):
    clears_claims = True

    def settle(self):
        super().settle()
        while self._make_claims() | (self.clears_claims and self._clear_claims()):
            super().settle()
        return self

    def all(self, kind):
        return [each for each in self.objects.values() if each["kind"] == kind]

    def claims_of(self, name):
        named = {claim for pod in self.pods(name) for claim in self._claim_names(pod)}
        return [each for each in self.all("ResourceClaim") if each["metadata"]["name"] in named]

    def devices_of(self, name):
        return sorted(f"{each['pool']}/{each['device']}" for claim in self.claims_of(name) for each in results(claim))

    def _claim_names(self, pod):
        status = pod["status"]
        entries = *pod["spec"].get("resourceClaims", ()), *status.get("resourceClaimStatuses", ())
        return {each.get("resourceClaimName") for each in (*entries, status.get("extendedResourceClaimStatus", {}))} - {
            None
        }

    def _announce(self, body):
        if body["kind"] != "ResourceClaimTemplate":
            super()._announce(body)

    def _write(self, body, patch):
        if patch.get("spec", {}).get("nodeName"):
            for claim in self.claims_of(body["metadata"]["name"]):
                assert body["metadata"]["uid"] in [each["uid"] for each in claim["status"]["reservedFor"]]
                assert FINALIZER in claim["metadata"]["finalizers"]
        super()._write(body, patch)
        whole = (each for claim in self.all("ResourceClaim") for each in results(claim))
        taken = Counter(
            (each["pool"], each["device"]) for each in whole if not each.keys() & {"shareID", "adminAccess"}
        )
        assert max(taken.values(), default=1) == 1, taken

    def _make_claims(self):
        templates = {each["metadata"]["name"]: each for each in self.all("ResourceClaimTemplate")}
        wanted = [
            (pod, entry, templates[entry["resourceClaimTemplateName"]])
            for pod in self.all("Pod")
            for entry in pod["spec"].get("resourceClaims", ())
            if entry.get("resourceClaimTemplateName") in templates and "resourceClaimStatuses" not in pod["status"]
        ]
        for pod, entry, template in wanted:
            name, owner = (
                f"{pod['metadata']['name']}-{pod['metadata']['uid']}",
                {"uid": pod["metadata"]["uid"], "controller": True},
            )
            metadata = {"name": name, "namespace": pod["metadata"]["namespace"], "ownerReferences": [owner]}
            self._create(template | {"kind": "ResourceClaim", "metadata": metadata, "spec": template["spec"]["spec"]})
            self._write(
                pod, {"status": {"resourceClaimStatuses": [{"name": entry["name"], "resourceClaimName": name}]}}
            )
        return bool(wanted)

    def _clear_claims(self):
        live = {pod["metadata"]["uid"] for pod in self.all("Pod") if pod["status"]["phase"] in ("Pending", "Running")}
        changed = False
        for claim in self.all("ResourceClaim"):
            users = claim.get("status", {}).get("reservedFor", [])
            if (kept := [each for each in users if each["uid"] in live or each["resource"] != "pods"]) != users:
                self._write(claim, {"status": {"reservedFor": kept} | ({} if kept else {"allocation": None})})
                changed = True
        return changed
