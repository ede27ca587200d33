"""Every Kubernetes kind that turnout reads or writes, and where the API server keeps it."""

from typing import NamedTuple
from urllib.parse import quote

from msgspec import Struct


class Kind(Struct, frozen=True):
    """One collection. `id` names it in messages, and is its field in a snapshot."""

    id: str
    api_version: str
    name: str
    plural: str
    selector: str = ""
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        parts = ["/apis" if self.group else "/api", self.api_version]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [self.plural, quote(name, safe=""), subresource]
        return "/".join(filter(None, parts))


class Key(NamedTuple):
    """One object. `kind` is a `Kind.id`."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{KINDS[self.kind].name} {self.namespace}/{self.name}"


ROUTE = Kind("routes", "serving.knative.dev/v1", "Route", "routes")
KNATIVE_SERVICE = Kind("knative_services", "serving.knative.dev/v1", "Service", "services")
CONFIGURATION = Kind("configurations", "serving.knative.dev/v1", "Configuration", "configurations")
REVISION = Kind("revisions", "serving.knative.dev/v1", "Revision", "revisions")
ROLLOUT = Kind("rollouts", "argoproj.io/v1alpha1", "Rollout", "rollouts")

# v1beta1 is the version that the most Istio releases serve.
VIRTUAL_SERVICE = Kind("virtual_services", "networking.istio.io/v1beta1", "VirtualService", "virtualservices")
DESTINATION_RULE = Kind(
    "destination_rules", "networking.istio.io/v1beta1", "DestinationRule", "destinationrules"
)
GATEWAY = Kind("gateways", "networking.istio.io/v1beta1", "Gateway", "gateways")

SERVICE = Kind("services", "v1", "Service", "services")
DEPLOYMENT = Kind("deployments", "apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("replica_sets", "apps/v1", "ReplicaSet", "replicasets")
POD_TEMPLATE = Kind("pod_templates", "v1", "PodTemplate", "podtemplates")
AUTOSCALER = Kind("autoscalers", "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
EVENT = Kind("events", "v1", "Event", "events")
LEASE = Kind("leases", "coordination.k8s.io/v1", "Lease", "leases")

# Pods are watched by label, so that other people's are never cached.
REVISION_POD = Kind("revision_pods", "v1", "Pod", "pods", selector="serving.knative.dev/revisionUID")
ROLLOUT_POD = Kind("rollout_pods", "v1", "Pod", "pods", selector="rollouts-pod-template-hash")

POD = Kind("pods", "v1", "Pod", "pods")
NAMESPACE = Kind("namespaces", "v1", "Namespace", "namespaces", namespaced=False)
CRD = Kind(
    "crds",
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)

KINDS = {kind.id: kind for kind in list(globals().values()) if isinstance(kind, Kind)}
_BY_GROUP_AND_NAME = {(kind.group, kind.name): kind for kind in KINDS.values() if not kind.selector}

RECONCILED = (ROUTE, KNATIVE_SERVICE, CONFIGURATION, REVISION, ROLLOUT)


def kind_of(api_version: str, name: str) -> Kind | None:
    """The kind that a manifest or an owner reference names, whatever its version."""
    return _BY_GROUP_AND_NAME.get((api_version.rpartition("/")[0], name))
