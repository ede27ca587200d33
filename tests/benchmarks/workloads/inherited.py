"""A cluster with a past, made without a controller manager: Rollouts as Argo leaves them, and other Pods."""

from shared import kinds
from shared.resources import argo
from tests import manifests
from tests.benchmarks.stage import for_each
from tests.benchmarks.workloads.rollouts import Rollout, Rollouts, healthy

HISTORY = 3


def _owner(kind, metadata):
    identity = {"apiVersion": kind.api_version, "kind": kind.name, "name": metadata.name, "uid": metadata.uid}
    return [{**identity, "controller": True}]


def _pod(name, template, **metadata):
    return manifests.manifest("v1", "Pod", name, template["spec"], **template["metadata"], **metadata)


def _hash(version):
    return f"5d8f7c9b{version}"


class InheritedRollouts(Rollouts):
    """Each is fully promoted, with one ReplicaSet that has a pod and older ones that have none."""

    async def prepare(self):
        await self.stage.create_namespace(self.namespace)
        await for_each(self.names, self._create)
        self._rollouts = self.stage.track(kinds.ROLLOUT, self.namespace, Rollout)
        return self

    async def until_healthy(self):
        await self._rollouts.until(self.names, healthy)

    async def _create(self, name):
        service, rule, virtual_service, rollout = self.manifests(name)
        for subset in rule["spec"]["subsets"]:
            subset["labels"][argo.HASH_LABEL] = _hash(HISTORY)
        rollout["metadata"]["annotations"] = {argo.REVISION: str(HISTORY)}
        rollout["spec"]["template"] = self.template(name, HISTORY)
        rollout["status"] = {"stableRS": _hash(HISTORY), "currentPodHash": _hash(HISTORY)}
        for obj in (service, rule, virtual_service, rollout):
            made = await self.stage.create(self.namespace, obj)
        for version in range(1, HISTORY + 1):
            await self._create_replica_set(made, version, replicas=int(version == HISTORY))

    async def _create_replica_set(self, rollout, version, replicas):
        template = self.template(rollout.name, version)
        labels = template["metadata"]["labels"]
        labels[argo.HASH_LABEL] = _hash(version)
        replica_set = manifests.manifest(
            "apps/v1",
            "ReplicaSet",
            f"{rollout.name}-{_hash(version)}",
            {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
            labels=labels,
            annotations={argo.REVISION: str(version), argo.DESIRED_REPLICAS: "1"},
            ownerReferences=_owner(kinds.ROLLOUT, rollout),
        )
        counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas)
        made = await self.stage.create(
            self.namespace, replica_set | {"status": {"observedGeneration": 1, **counts}}
        )
        if replicas:
            pod = _pod(f"{made.name}-0", template, ownerReferences=_owner(kinds.REPLICA_SET, made))
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            await self.stage.create(self.namespace, pod | {"status": status})


async def create_strangers(stage, count):
    """Pods that are nothing to do with turnout."""
    await stage.create_namespace("strangers")
    template = manifests.pod_template("stranger")
    await for_each(range(count), lambda number: stage.create("strangers", _pod(f"pod-{number}", template)))
