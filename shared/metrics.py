"""Prometheus metrics. No label holds an object's name, so their number does not grow with the cluster."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

HANDLED = Counter("turnout_function_messages", "Messages that a function handled", ["function", "outcome"])
HANDLING = Histogram("turnout_function_seconds", "Time spent on one message", ["function"], buckets=_SECONDS)
DROPPED = Counter("turnout_dropped_messages", "Messages dropped unhandled", ["function", "reason"])

RECONCILES = Counter("turnout_reconciles", "Reconciles, by how they ended", ["kind", "outcome"])
APPLIED = Histogram(
    "turnout_change_to_applied_seconds",
    "From seeing a change to the end of the reconcile that wrote for it",
    ["kind"],
    buckets=_SECONDS,
)
HELD = Gauge("turnout_held_resources", "Resources whose traffic is held back", ["kind"])
QUEUE_DEPTH = Gauge("turnout_queue_depth", "Work waiting in the watcher or for a function", ["queue"])
IN_FLIGHT = Gauge("turnout_in_flight", "Reconciles issued and not yet done")
LEADER = Gauge("turnout_leader", "1 on the watcher that holds the Lease")
SERVING = Gauge("turnout_serving", "1 for each kind that the leader is serving", ["kind"])
