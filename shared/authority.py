"""What a reconcile may write: only objects that its resource owns or names, whatever its plan says."""

from shared import kinds
from shared.family import selector_of, workload_of
from shared.kinds import KINDS, Key
from shared.resources.argo import HASH_LABEL, Rollout, Routing
from shared.resources.meta import Object
from shared.snapshot import Snapshot
from shared.stamps import RolloutStamp, claim_on, stamp_of
from shared.writes import Write

_CHILDREN = {
    kinds.ROUTE.id: (kinds.VIRTUAL_SERVICE, kinds.SERVICE),
    kinds.KNATIVE_SERVICE.id: (kinds.CONFIGURATION, kinds.ROUTE),
    kinds.CONFIGURATION.id: (kinds.REVISION,),
    kinds.REVISION.id: (kinds.DEPLOYMENT, kinds.SERVICE, kinds.AUTOSCALER),
    kinds.ROLLOUT.id: (kinds.REPLICA_SET,),
}


def permitted(write: Write, snapshot: Snapshot) -> bool:
    key, resource = write.key, snapshot.get(snapshot.key)
    if key == snapshot.key:
        return write.verb in ("patch", "status")
    is_child = key.namespace == snapshot.key.namespace and KINDS[key.kind] in _CHILDREN[snapshot.key.kind]
    if write.verb == "create":
        return is_child and resource is not None
    target = snapshot.get(key)
    if target is None:
        return False
    if is_child and resource and target.controlled_by(resource):
        return True
    if snapshot.key.kind != kinds.ROLLOUT.id or write.verb == "delete":
        return False
    if _carries_mark(key, target, snapshot.key):
        return True
    return isinstance(resource, Rollout) and _rollout_names(key, target, resource, snapshot)


def _carries_mark(key: Key, target: Object, owner: Key) -> bool:
    if key.kind == kinds.VIRTUAL_SERVICE.id:
        return stamp_of(target, owner, RolloutStamp) is not None
    is_pointer = key.kind in (kinds.SERVICE.id, kinds.DESTINATION_RULE.id)
    return is_pointer and (key.namespace, claim_on(target).rollout) == (owner.namespace, owner.name)


def _rollout_names(key: Key, target: Object, rollout: Rollout, snapshot: Snapshot) -> bool:
    routing, namespace = Routing.of(rollout.canary), snapshot.key.namespace
    if key.kind == kinds.VIRTUAL_SERVICE.id:
        return any(ref.locate(namespace) == key[1:] for ref in routing.virtual_services)
    if key.namespace != namespace:
        return False
    match KINDS[key.kind]:
        case kinds.SERVICE:
            return key.name in (routing.stable_service, routing.canary_service)
        case kinds.DESTINATION_RULE:
            return routing.destination_rule is not None and key.name == routing.destination_rule.name
        case kinds.DEPLOYMENT:
            return target is workload_of(rollout, snapshot)
        case kinds.REPLICA_SET:
            selector, labels = selector_of(rollout, snapshot), target.metadata.labels
            selected = bool(selector) and selector.matches(labels)
            return target.controller is None and HASH_LABEL in labels and selected
        case kinds.ROLLOUT_POD:
            owned = (rs for rs in snapshot.replica_sets.values() if rs.controlled_by(rollout))
            return any(target.controlled_by(replica_set) for replica_set in owned)
    return False
