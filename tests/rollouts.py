"""What tests of Rollouts share, in memory and on real servers: commands, steps and readers."""

from tests import manifests
from tests.manifests import HASH

PAUSE = {"pause": {}}
BETA = {
    "setHeaderRoute": {"name": "beta", "match": [{"headerName": "x-beta", "headerValue": {"exact": "1"}}]}
}
SHADOW = {"setMirrorRoute": {"name": "shadow", "percentage": 40, "match": [{"path": {"prefix": "/"}}]}}
MANAGED = {"managedRoutes": [{"name": "beta"}, {"name": "shadow"}]}
ROLES = {"canaryMetadata": {"labels": {"role": "canary"}}, "stableMetadata": {"labels": {"role": "stable"}}}
HANDS_OFF = "turnout.dev/hands-off"


def weight(percent):
    return {"setWeight": percent}


def canary_patch(**fields):
    return {"spec": {"strategy": {"canary": fields}}}


def image_patch(version):
    return {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": f"shop:{version}"}]}}}}


def promotion(rollout):
    """The status patch of `kubectl argo rollouts promote`, which skips the step if there is no pause."""
    status, steps = rollout["status"], rollout["spec"]["strategy"]["canary"].get("steps", [])
    if status.get("pauseConditions") or "currentStepIndex" not in status:
        return {"pauseConditions": None}
    return {"pauseConditions": None, "currentStepIndex": min(status["currentStepIndex"] + 1, len(steps))}


def phase(rollout):
    """None while status is behind the spec, as for Argo CD."""
    status = rollout.get("status", {})
    return (
        status["phase"]
        if status.get("observedGeneration") == str(rollout["metadata"]["generation"])
        else None
    )


def reported_weights(rollout):
    found = rollout.get("status", {}).get("canary", {}).get("weights")
    return found and (found["stable"]["weight"], found["canary"]["weight"])


def version(workload):
    """The image tag of a ReplicaSet or a pod."""
    spec = workload["spec"].get("template", workload)["spec"]
    return spec["containers"][0]["image"].rpartition(":")[2]


def sizes(replica_sets):
    return {version(found): found["spec"]["replicas"] for found in replica_sets if found["spec"]["replicas"]}


def hashes(*holders):
    """The hash in each Service, and in each subset of each DestinationRule."""
    return tuple(
        labels.get(HASH)
        for spec in (holder["spec"] for holder in holders)
        for labels in (
            [s.get("labels", {}) for s in spec["subsets"]] if "subsets" in spec else [spec["selector"]]
        )
    )


def route_names(virtual_service):
    return [route.get("name") for route in virtual_service["spec"]["http"]]


def of_kind(objects, kind):
    return next(obj for obj in objects if obj["kind"] == kind)


def without_listed_routes(objects):
    del objects[-1]["spec"]["strategy"]["canary"]["trafficRouting"]["istio"]["virtualService"]["routes"]
    return objects


def deployment(name, replicas):
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "shop"}}}
    return manifests.manifest(
        "apps/v1", "Deployment", name, {**spec, "template": manifests.pod_template(image="shop:v0")}
    )


def with_workload_ref(objects, name, **reference):
    spec = objects[-1]["spec"]
    del spec["template"], spec["selector"]
    spec["workloadRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, **reference}
    return objects
