"""What Kubernetes' own controllers do for a Deployment or a ReplicaSet, one step at a time."""

from infra.local import pod_status
from infra.offline.store import Store
from shared import kinds
from shared.kinds import Key
from shared.resources.meta import Json

WORKLOADS = (kinds.DEPLOYMENT.id, kinds.REPLICA_SET.id)


def pods_of(store: Store, workload: Json) -> list[Key]:
    return [key for key in store.children(workload) if key.kind == kinds.POD.id]


def sync_pods(store: Store, key: Key, most: int = 1000) -> None:
    """Make or remove pods until there are as many as asked for, or `most`. Unready ones go first."""
    workload = store.objects[key]
    wanted, template = min(workload["spec"].get("replicas", 1), most), workload["spec"]["template"]
    pods = sorted(pods_of(store, workload), key=lambda pod: not pod_status.is_ready(store.objects[pod]))
    for pod in pods[wanted:]:
        store.delete(pod)
    owner = {
        "kind": workload["kind"],
        "name": key.name,
        "uid": workload["metadata"]["uid"],
        "controller": True,
    }
    for _ in range(wanted - len(pods)):
        identity = {
            "name": f"{key.name}-{store.version}",
            "namespace": key.namespace,
            "ownerReferences": [owner],
        }
        metadata = {**template.get("metadata", {}), **identity}
        store.put({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})


def run_pod(store: Store, key: Key, behaviour: pod_status.Behaviour, now: float) -> None:
    store.patch(key, {"status": pod_status.status(store.objects[key], behaviour, now)})


def sync_status(store: Store, key: Key, most: int = 1000) -> None:
    """Count its pods. Past `most`, the pods that were never made count as ready if all the rest are."""
    workload = store.objects[key]
    pods = pods_of(store, workload)
    count, ready = len(pods), sum(pod_status.is_ready(store.objects[pod]) for pod in pods)
    if ready == most:
        count = ready = max(workload["spec"].get("replicas", 1), most)
    counts = {"replicas": count, "readyReplicas": ready, "availableReplicas": ready}
    store.patch(key, {"status": {**counts, "observedGeneration": workload["metadata"]["generation"]}})
