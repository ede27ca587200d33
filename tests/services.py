"""The Knative Service `app`, in the in-memory cluster and in manifests."""

from infra.local import pod_status
from shared.kinds import DEPLOYMENT, KNATIVE_SERVICE, REVISION, VIRTUAL_SERVICE
from tests.manifests import KNATIVE, manifest, split, state, template
from tests.worlds import PUBLIC, Checked

V1, V2, V3 = "app-00001", "app-00002", "app-00003"
READY = ("True", "")
CPU = {"requests": {"cpu": "100m"}}


def scale(**counts):
    return {f"autoscaling.knative.dev/{name}-scale": str(count) for name, count in counts.items()}


def app(first=None, **metadata):
    return manifest(KNATIVE, "Service", "app", {"template": first or template()}, **metadata)


def edit(next_template=None, *traffic):
    """A merge patch for a Service."""
    spec = {"traffic": list(traffic)} if traffic else {}
    if next_template:
        cleared = {"name": None, "annotations": None, **next_template["metadata"]}
        spec["template"] = {**next_template, "metadata": cleared}
    return {"spec": spec}


def verdicts(versions):
    """Each value that Ready has had in these versions of an object."""
    conditions = (c for obj in versions for c in obj.get("status", {}).get("conditions", []))
    return {c["status"] for c in conditions if c["type"] == "Ready"}


class App(Checked):
    """Pods behave as `steer` says, or else as their image's tag does."""

    def __init__(self, service=None, **policy):
        super().__init__(**PUBLIC, **policy)
        self._steered, self._changes = {}, []
        self.behaviour = self._behaviour
        self.store.listeners.append(self._changes.append)
        self.put(service or app())

    def _behaviour(self, pod):
        steered = self._steered.get(pod["metadata"]["labels"]["serving.knative.dev/revision"])
        return steered or pod_status.requested(pod)

    def steer(self, revision, behaviour):
        self._steered[revision] = pod_status.Behaviour.parse(behaviour)
        self.run_pods()
        self.settle()

    def edit(self, next_template=None, *traffic):
        self.patch(KNATIVE_SERVICE, "app", edit(next_template, *traffic))

    def add_condition(self, revision, **condition):
        kept = self.get(REVISION, revision)["status"]["conditions"]
        kept = [c for c in kept if c["type"] != condition["type"]]
        self.patch(REVISION, revision, {"status": {"conditions": [*kept, condition]}})

    def state(self, kind=KNATIVE_SERVICE, name="app", type="Ready"):
        return state(self.get(kind, name), type)

    def status(self, kind=KNATIVE_SERVICE, name="app"):
        return self.get(kind, name)["status"]

    def split(self):
        return split(self.get(VIRTUAL_SERVICE, "app"))

    def deployment(self, revision):
        return self.get(DEPLOYMENT, f"{revision}-deployment")

    def replicas(self, revision):
        return self.deployment(revision)["spec"]["replicas"]

    def revisions(self):
        return sorted(key.name for key in self.store.objects if key.kind == REVISION.id)

    def history(self, kind, name):
        return [c.new for c in self._changes if (c.key.kind, c.key.name) == (kind.id, name)]
