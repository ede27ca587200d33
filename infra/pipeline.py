"""The five functions by name. Importing them brings in no client library."""

from functions.compute_conditions import handler as compute_conditions
from functions.patch_virtualservice import handler as patch_virtualservice
from functions.resolve_traffic import handler as resolve_traffic
from functions.sync_workloads import handler as sync_workloads
from functions.update_status import handler as update_status
from shared import message

HANDLERS: dict[str, message.Handler] = {
    message.RESOLVE_TRAFFIC: resolve_traffic.handle,
    message.COMPUTE_CONDITIONS: compute_conditions.handle,
    message.PATCH_VIRTUALSERVICE: patch_virtualservice.handle,
    message.SYNC_WORKLOADS: sync_workloads.handle,
    message.UPDATE_STATUS: update_status.handle,
}
# These never call the API server, and get no credentials for it.
PURE = (message.RESOLVE_TRAFFIC, message.COMPUTE_CONDITIONS)
