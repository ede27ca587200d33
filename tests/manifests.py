"""Small manifests for tests to start from, and readers for what comes back."""

from shared import merge_patch

KNATIVE = "serving.knative.dev/v1"
ISTIO = "networking.istio.io/v1beta1"
HASH = "rollouts-pod-template-hash"


def manifest(api_version, kind, name, spec, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def edited(obj, patch):
    return merge_patch.apply(obj, patch)


def to_revision(name, percent, tag=None):
    return {"revisionName": name, "percent": percent, **({"tag": tag} if tag else {})}


def to_configuration(name, percent, tag=None):
    return {"configurationName": name, "percent": percent, **({"tag": tag} if tag else {})}


def to_latest(percent, tag=None):
    return {"latestRevision": True, "percent": percent, **({"tag": tag} if tag else {})}


def route(name, *traffic, **metadata):
    return manifest(KNATIVE, "Route", name, {"traffic": list(traffic)}, **metadata)


def template(image="app:v1", name=None, annotations=None, **container):
    metadata = {key: value for key, value in {"name": name, "annotations": annotations}.items() if value}
    return {"metadata": metadata, "spec": {"containers": [{"image": image, **container}]}}


def revision(name, ready="True", *conditions, **metadata):
    """With the status that someone else's controller would give it."""
    status = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": ready}, *conditions]}
    return {**manifest(KNATIVE, "Revision", name, template()["spec"], **metadata), "status": status}


def configuration(name, latest_ready=None, ready="True"):
    """With the status that someone else's controller would give it."""
    status = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": ready}]}
    status |= {"latestReadyRevisionName": latest_ready} if latest_ready else {}
    return {**manifest(KNATIVE, "Configuration", name, {"template": template()}), "status": status}


def knative_service(name="app", image="app:v1", *traffic, **metadata):
    spec = {"template": template(image), **({"traffic": list(traffic)} if traffic else {})}
    return manifest(KNATIVE, "Service", name, spec, **metadata)


def service(name, app=None):
    return manifest(
        "v1", "Service", name, {"selector": {"app": app or name}, "ports": [{"name": "http", "port": 80}]}
    )


def gateway(name, namespace):
    server = {"hosts": ["*"], "port": {"name": "http", "number": 80, "protocol": "HTTP"}}
    return manifest(ISTIO, "Gateway", name, {"servers": [server]}, namespace=namespace)


def pod_template(name="shop", image="shop:v1"):
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": image}]}}


def rollout(name="shop", steps=({"setWeight": 25}, {"pause": {}}), replicas=4, split="subset", **canary):
    """A Rollout and all that it names, the Rollout last. `split` is "subset", "host" or None."""
    istio, objects = {"virtualService": {"name": name, "routes": ["main"]}}, []
    if split == "subset":
        sides = [{"host": name, "subset": side} for side in ("stable", "canary")]
        subsets = [{"name": side, "labels": {"app": name}} for side in ("stable", "canary")]
        objects += [
            service(name),
            manifest(ISTIO, "DestinationRule", name, {"host": name, "subsets": subsets}),
        ]
        istio["destinationRule"] = {"name": name, "stableSubsetName": "stable", "canarySubsetName": "canary"}
    elif split == "host":
        sides = [{"host": f"{name}-{side}"} for side in ("stable", "canary")]
        objects += [service(side["host"], name) for side in sides]
        canary = {"stableService": f"{name}-stable", "canaryService": f"{name}-canary", **canary}
    if split:
        main = {
            "name": "main",
            "route": [{"destination": sides[0], "weight": 100}, {"destination": sides[1], "weight": 0}],
        }
        objects.append(manifest(ISTIO, "VirtualService", name, {"hosts": [name], "http": [main]}))
        canary = edited({"trafficRouting": {"istio": istio}}, canary)
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": pod_template(name, f"{name}:v1"),
        "strategy": {"canary": {"steps": list(steps), **canary}},
    }
    return [*objects, manifest("argoproj.io/v1alpha1", "Rollout", name, spec)]


def condition(obj, type="Ready"):
    return next((c for c in obj.get("status", {}).get("conditions", []) if c["type"] == type), {})


def state(obj, type="Ready"):
    """A condition's status and reason, or None while status is behind the spec."""
    if str(obj.get("status", {}).get("observedGeneration")) != str(obj["metadata"]["generation"]):
        return None
    found = condition(obj, type)
    return found.get("status"), found.get("reason", "")


def traffic(obj):
    return [(entry["revisionName"], entry["percent"]) for entry in obj.get("status", {}).get("traffic", [])]


def split(virtual_service, rule=0):
    """One http rule of a Route's VirtualService, by Revision."""
    entries = virtual_service["spec"]["http"][rule]["route"]
    return {entry["destination"]["host"].split(".")[0]: entry["weight"] for entry in entries}


def weights(virtual_service, name="main", protocol="http"):
    routes = virtual_service["spec"][protocol]
    found = next((route for route in routes if route.get("name") == name), routes[-1])
    return tuple(entry.get("weight", 0) for entry in found["route"])
