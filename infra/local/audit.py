"""The API server's own record of writes, so that a count does not rest on the writer's word."""

from pathlib import Path

import msgspec
from msgspec import Struct

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
    ],
}


class ObjectRef(Struct, frozen=True, rename="camel"):
    api_group: str = ""
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""


class Response(Struct, frozen=True):
    code: int = 0


class Write(Struct, frozen=True, rename="camel"):
    """One attempt, whether or not it was accepted or changed anything."""

    verb: str
    request_received_timestamp: str
    user_agent: str = ""
    object_ref: ObjectRef = ObjectRef()
    response_status: Response = Response()


def flags(log: Path, policy: Path) -> list[str]:
    """Write the policy, and return what the API server needs to follow it."""
    policy.write_bytes(msgspec.json.encode(POLICY))
    # The size is in megabytes. A rotation would hide writes from the count.
    return [f"--audit-policy-file={policy}", f"--audit-log-path={log}", "--audit-log-maxsize=100000"]


def read(log: Path, agent: str) -> list[Write]:
    whole_lines = log.read_bytes().rpartition(b"\n")[0]
    return [w for w in msgspec.json.Decoder(Write).decode_lines(whole_lines) if w.user_agent == agent]
