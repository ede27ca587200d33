"""How turnout is set up. One set of settings serves every part."""

from msgspec import Struct, field

APIS = ("route", "service", "rollout")


class Policy(Struct, frozen=True, omit_defaults=True):
    """The settings that decisions depend on. The watcher puts them in every snapshot."""

    kinds: tuple[str, ...] = APIS
    domain: str = ""
    gateway: str = ""
    local_gateway: str = ""
    cluster_domain: str = "cluster.local"
    drain_delay: float = 5
    idle_after: float = 300
    deadline: float = 10
    namespace: str = ""
    instance_id: str = ""

    def sees(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)

    def callers(self, namespace: str) -> set[str]:
        """The namespaces that a Route's requests come from: its own, and its gateways'."""
        return {namespace, *(gateway.partition("/")[0] for gateway in (self.gateway, self.local_gateway))}

    def local_host(self, name: str, namespace: str) -> str:
        return f"{name}.{namespace}.svc.{self.cluster_domain}"

    def public_host(self, name: str, namespace: str) -> str:
        return f"{name}.{namespace}.{self.domain}"

    def url(self, name: str, namespace: str, public: bool) -> str:
        return "http://" + (self.public_host if public else self.local_host)(name, namespace)


class Nats(Struct, frozen=True):
    url: str = "nats://127.0.0.1:4222"
    user: str = ""
    password: str = ""
    ca: str = ""
    cert: str = ""
    key: str = ""


class Settings(Struct, frozen=True):
    policy: Policy = field(default_factory=Policy)
    nats: Nats = field(default_factory=Nats)
    kubeconfig: str = ""
    lease_namespace: str = ""
    concurrency: int = 64
    max_in_flight: int = 128
    listen: str = ""
    log_level: str = "info"
