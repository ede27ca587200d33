"""Why a pod is not ready, in its own words."""

from typing import NamedTuple

from shared.resources.core import Pod

_STUCK = ("ErrImage", "ImagePull", "InvalidImageName", "CreateContainer", "RunContainer")


class Failure(NamedTuple):
    reason: str
    message: str
    # Whether the container ran and died, rather than never getting to start.
    crashed: bool = False


def failure_of(pod: Pod) -> Failure | None:
    """None for a pod that is ready, leaving, or merely still starting."""
    if pod.ready or not pod.live:
        return None
    scheduled = pod.status.condition("PodScheduled")
    if scheduled.status == "False" and scheduled.reason != "SchedulingGated":
        return Failure(scheduled.reason or "Unschedulable", scheduled.message)
    # An init container that has done its work counts as ready.
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        if container.ready:
            continue
        waiting, ended = (
            container.state.waiting,
            container.state.terminated or container.last_state.terminated,
        )
        if waiting and waiting.reason.startswith(_STUCK):
            return Failure(waiting.reason, waiting.message or f'Container "{container.name}" cannot start.')
        if ended:
            silent = f"exit code {ended.exit_code}" if ended.exit_code else "container exited with no error"
            if ended.reason == "OOMKilled":
                silent += " (out of memory)"
            return Failure(
                f"ExitCode{ended.exit_code}", f"Container failed with: {ended.message or silent}", True
            )
    return None
