"""Checks promise 1 on a stream of object changes. It shares no code with turnout's decisions.

It follows each destination of each VirtualService through its Service and subset to pods, as Istio would.
"""

from collections import defaultdict

HASH = "rollouts-pod-template-hash"


def _ready(obj):
    conditions = obj.get("status", {}).get("conditions") or []
    leaving = "deletionTimestamp" in obj["metadata"]
    return not leaving and any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)


def _selects(selector, labels):
    return selector is not None and selector.items() <= labels.items()


def shares(service):
    """By (route, namespace, Service, subset): the fraction of that route's requests."""
    found = {}
    for protocol in ("http", "tls", "tcp"):
        routes = service.get("spec", {}).get(protocol, []) if service else []
        unnamed = iter(range(len(routes)))
        for route in routes:
            name, entries = route.get("name") or next(unnamed), route.get("route", [])
            total = sum(entry.get("weight", 0) for entry in entries)
            for entry in entries:
                host, *rest = entry["destination"]["host"].split(".")
                namespace = rest[0] if rest else service["metadata"]["namespace"]
                share = 1 if len(entries) == 1 else entry.get("weight", 0) / (total or 1)
                found[(protocol, name), namespace, host, entry["destination"].get("subset")] = share
    return found


class BlackHoles:
    """Call `see` for every change, in order, and read `faults`.

    `lag` is how old turnout's knowledge of a pod may be; `slack` is the error in the times given.
    """

    def __init__(self, drain_delay, lag=0.0, slack=0.0):
        self.faults = []
        self._drain, self._lag = drain_delay - slack - 1e-6, lag
        self._objects = defaultdict(dict)
        self._lost_pods = defaultdict(list)
        self._ready_since = {}
        self._lowered = {}
        self._repointed = {}
        self._now = 0.0

    def see(self, kind, new, now, by_turnout, deleted=False):
        """`kind` is a `Kind.id`."""
        namespace, name = new["metadata"]["namespace"], new["metadata"]["name"]
        objects, self._now = self._objects[kind, namespace], now
        old = objects.get(name)
        pointed = (
            self._pointers(namespace) if kind in ("services", "destination_rules") and by_turnout else {}
        )
        objects.pop(name, None) if deleted else objects.update({name: new})
        if kind in ("pods", "revisions") and old and _ready(old) and (deleted or not _ready(new)):
            self._lost_pods[kind, namespace].append((now, old))
        if kind in ("pods", "replica_sets", "deployments"):
            # turnout has no excuse for not knowing about pods that it took away itself.
            lost = self._lost_pods["pods", namespace]
            lost[:] = [
                (when, pod) for when, pod in lost if now - when <= self._lag and not self._dismissed(pod)
            ]
        if kind == "pods" and _ready(new) and not (old and _ready(old)):
            self._ready_since[new["metadata"]["uid"]] = now
        if deleted or not by_turnout:
            return
        if kind == "virtual_services":
            self._check_weights(old, new)
        elif kind in ("replica_sets", "deployments") and old:
            self._check_scale(old, new)
        for destination, selector in pointed.items():
            self._check_pointer(destination, selector)

    def _fault(self, text):
        self.faults.append(f"at {self._now:.3f}: {text}")

    def _selector(self, namespace, host, subset):
        service = self._objects["services", namespace].get(host)
        selector = service["spec"].get("selector") if service else None
        if subset is None:
            return selector
        for rule in self._objects["destination_rules", namespace].values():
            for found in (
                rule["spec"].get("subsets", []) if rule["spec"]["host"].split(".")[0] == host else []
            ):
                if found["name"] == subset:
                    return {**(selector or {}), **found.get("labels", {})}
        return None

    def _dismissed(self, pod):
        namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels", {})
        makers = [
            workload["spec"].get("replicas", 1)
            for kind in ("replica_sets", "deployments")
            for workload in self._objects[kind, namespace].values()
            if kind == "deployments" or HASH in labels
            if _selects(workload["spec"]["template"].get("metadata", {}).get("labels"), labels)
        ]
        return bool(makers) and not any(makers)

    def _lately_ready(self, kind, namespace, lag):
        lost = [obj for when, obj in self._lost_pods[kind, namespace] if lag and self._now - when <= lag]
        return [*filter(_ready, self._objects[kind, namespace].values()), *lost]

    def _pods(self, namespace, selector, lag=0.0):
        pods = self._lately_ready("pods", namespace, lag)
        return [pod for pod in pods if _selects(selector, pod["metadata"].get("labels", {}))]

    def _answers(self, namespace, host, subset):
        if host not in self._objects["services", namespace] and subset is None:
            # Someone else runs this Revision's pods, so its word is all that there is.
            return any(
                r["metadata"]["name"] == host for r in self._lately_ready("revisions", namespace, self._lag)
            )
        pods = self._pods(namespace, self._selector(namespace, host, subset), self._lag)
        return any(not self._dismissed(pod) for pod in pods)

    def _weights(self, namespace):
        found = defaultdict(float)
        for (kind, _), services in self._objects.items():
            for service in services.values() if kind == "virtual_services" else ():
                for (_, *destination), share in shares(service).items():
                    if destination[0] == namespace:
                        found[tuple(destination)] = max(found[tuple(destination)], share)
        return found

    def _pointers(self, namespace):
        return {destination: self._selector(*destination) for destination in self._weights(namespace)}

    def _recent(self, times, destination):
        return self._now - times.get(destination, float("-inf")) < self._drain

    def _check_weights(self, old, new):
        before, after = shares(old), shares(new)
        route = self._objects["routes", new["metadata"]["namespace"]].get(new["metadata"]["name"], {})
        # Rebuilding a lost VirtualService raises nothing: with it gone, every request was failing.
        rebuilt = (
            {t.get("revisionName") for t in route.get("status", {}).get("traffic", [])} if not old else ()
        )
        for key in before.keys() | after.keys():
            destination, change = key[1:], after.get(key, 0) - before.get(key, 0)
            if change < -0.011:
                self._lowered[destination] = self._now
            # A mirror route repeats the weights of the route that it mirrors.
            elif change > 0.011 and destination[1] not in rebuilt and not self._mirrors(new, key, before):
                if not self._answers(*destination):
                    self._fault(f"{key} rose to {after[key]:.0%} with no ready pod")
                if self._recent(self._repointed, destination):
                    self._fault(f"{key} rose within the drain delay of being repointed")

    @staticmethod
    def _mirrors(service, key, before):
        mirrors = {("http", r.get("name")) for r in service["spec"].get("http", []) if "mirror" in r}
        return key[0] in mirrors and key not in before

    def _check_pointer(self, destination, old):
        namespace, new = destination[0], self._selector(*destination)
        if old is None or new is None or old.get(HASH) == new.get(HASH) or HASH not in new:
            return
        self._repointed[destination] = self._now
        weight, was_serving = self._weights(namespace)[destination], self._pods(namespace, old)
        if was_serving and weight and not self._pods(namespace, new, self._lag):
            self._fault(f"{destination} has {weight:.0%} and was pointed at no ready pod")
        draining = HASH in old and not weight and self._recent(self._lowered, destination)
        if draining and not self._lately_started(was_serving):
            self._fault(f"{destination} was repointed within the drain delay of losing its weight")

    def _lately_started(self, pods):
        """Whether turnout may rightly have believed that none of these was ready."""
        return all(self._now - self._ready_since.get(pod["metadata"]["uid"], 0) <= self._lag for pod in pods)

    def _check_scale(self, old, new):
        namespace, name = new["metadata"]["namespace"], new["metadata"]["name"]
        labels, size = new["spec"]["template"].get("metadata", {}).get("labels", {}), new["spec"]["replicas"]
        own = self._pods(namespace, labels)
        owners = [owner["name"] for owner in new["metadata"].get("ownerReferences", [])]
        asked = any(
            self._objects["rollouts", namespace].get(o, {}).get("spec", {}).get("replicas") == 0
            for o in owners
        )
        if size >= old["spec"]["replicas"] or not own or asked:
            return
        weights = self._weights(namespace)
        for destination in {*weights, *(d for d in self._lowered if d[0] == namespace)}:
            selector = self._selector(*destination)
            if not _selects(selector, labels):
                continue
            if self._recent(self._lowered, destination):
                self._fault(f"{name} shrank within the drain delay of {destination} losing weight")
            if (
                size == 0
                and weights[destination]
                and len(self._pods(namespace, selector, self._lag)) <= len(own)
            ):
                self._fault(f"{name} lost its last pod while {destination} had {weights[destination]:.0%}")
