"""The options of `run`, declared once for every command that takes them."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from shared.settings import APIS, Nats, Policy, Settings
from shared.times import parse_duration

_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DOMAIN = rf"(?=.{{1,120}}$){_LABEL}(\.{_LABEL})*"
_GATEWAY = f"{_LABEL}/{_DOMAIN}"


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if value and not re.fullmatch(pattern, value):
            raise typer.BadParameter(f"{value!r} is not {wanted}.")
        return value

    return check


def seconds(text: str) -> float:
    if (parsed := parse_duration(text)) is None:
        raise typer.BadParameter(f"{text!r} is not a duration such as 500ms, 5s or 1h30m.")
    return parsed


def _option(name: str, help: str, metavar: str, envvar: str = "", **more: Any) -> Any:
    envvar = envvar or "TURNOUT_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", help=help, metavar=metavar, envvar=envvar, **more)


def _duration(name: str, help: str) -> Any:
    return _option(name, help, "DURATION", callback=lambda text: (seconds(text), text)[1])


_is_domain = _matching(_DOMAIN, "a lower-case domain name of at most 120 characters")
_is_gateway = _matching(_GATEWAY, "of the form NAMESPACE/NAME")
_is_namespace = _matching(_LABEL, "a namespace's name")
_ANY_API = "|".join(APIS)


def policy(
    kinds: Annotated[
        str,
        _option(
            "kinds",
            "What to serve: route, service (with Configuration, Revision and Route) or rollout. "
            "Default: all whose CRDs exist.",
            "KINDS",
            callback=_matching(f"({_ANY_API})(,({_ANY_API}))*", f"a list of {', '.join(APIS)}"),
        ),
    ] = "",
    domain: Annotated[
        str,
        _option(
            "domain",
            "The domain of public hosts. Without it, all are private.",
            "DOMAIN",
            callback=_is_domain,
        ),
    ] = "",
    gateway: Annotated[
        str, _option("gateway", "The Istio Gateway for public hosts.", "NS/NAME", callback=_is_gateway)
    ] = "",
    local_gateway: Annotated[
        str,
        _option(
            "local-gateway",
            "An Istio Gateway, with a Service of the same name, for callers outside the mesh.",
            "NS/NAME",
            callback=_is_gateway,
        ),
    ] = "",
    cluster_domain: Annotated[
        str, _option("cluster-domain", "The cluster's DNS domain.", "DOMAIN", callback=_is_domain)
    ] = "cluster.local",
    drain_delay: Annotated[str, _duration("drain-delay", "How long proxies get to catch up.")] = "5s",
    idle_after: Annotated[str, _duration("idle-after", "How long an unused Revision keeps its pods.")] = "5m",
    deadline: Annotated[str, _duration("deadline", "How long one reconcile may take.")] = "10s",
    instance_id: Annotated[
        str,
        _option(
            "instance-id",
            "Serve only Rollouts with this controller-instance-id label, and by default no other kind.",
            "ID",
            callback=_matching("[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?", "a label's value"),
        ),
    ] = "",
) -> Policy:
    if bool(domain) != bool(gateway):
        raise typer.BadParameter("--domain and --gateway go together: a public host needs both.")
    if gateway and gateway == local_gateway:
        raise typer.BadParameter(
            "--gateway and --local-gateway must differ, or private hosts would be public."
        )
    if not 1 <= seconds(deadline) <= 120:
        raise typer.BadParameter("--deadline must be between 1s and 2m.")
    # Each instance has a Lease of its own, so nothing else keeps two of them off one Route.
    asked = set(kinds.split(",") if kinds else ["rollout"] if instance_id else APIS)
    served = tuple(api for api in APIS if api in asked or (api == "route" and "service" in asked))
    return Policy(
        kinds=served,
        domain=domain,
        gateway=gateway,
        local_gateway=local_gateway,
        cluster_domain=cluster_domain or Policy().cluster_domain,
        drain_delay=seconds(drain_delay),
        idle_after=seconds(idle_after),
        deadline=seconds(deadline),
        instance_id=instance_id,
    )


def nats(
    nats_url: Annotated[str, _option("nats-url", "Where NATS is.", "URL", "NATS_URL")] = Nats().url,
    nats_user: Annotated[str, _option("nats-user", "The NATS user, if not in the URL.", "USER")] = "",
    nats_password: Annotated[
        str, _option("nats-password", "Its password. Prefer the variable.", "TEXT")
    ] = "",
    nats_ca: Annotated[str, _option("nats-ca", "Require TLS, trusting this authority.", "FILE")] = "",
    nats_cert: Annotated[str, _option("nats-cert", "A client certificate for NATS.", "FILE")] = "",
    nats_key: Annotated[str, _option("nats-key", "Its key.", "FILE")] = "",
) -> Nats:
    return Nats(nats_url, nats_user, nats_password, nats_ca, nats_cert, nats_key)


def using(**groups: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the options of each group, and pass it what the group makes of them."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        taken = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def expanded(**values: Any) -> Any:
            made = {name: groups[name](**{p: values.pop(p) for p in taken[name]}) for name in groups}
            return command(**values, **made)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [p for group in taken.values() for p in group.values()]
        parameters = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in (*own, *added)]
        expanded.__annotations__ = {p.name: p.annotation for p in parameters}
        expanded.__dict__["__signature__"] = inspect.Signature(parameters)
        return expanded

    return decorate


@using(policy=policy, nats=nats)
def settings(
    policy: Policy,
    nats: Nats,
    namespace: Annotated[
        str, _option("namespace", "Watch and write only in this namespace.", "NS", callback=_is_namespace)
    ] = "",
    lease_namespace: Annotated[
        str,
        _option(
            "lease-namespace",
            "Where the watchers' Lease is. Default: --namespace, or else the pod's or the context's.",
            "NS",
            callback=_is_namespace,
        ),
    ] = "",
    concurrency: Annotated[
        int, _option("concurrency", "Messages that one worker handles at once.", "N", min=1, max=1024)
    ] = Settings().concurrency,
    max_in_flight: Annotated[
        int,
        _option(
            "max-in-flight",
            "Reconciles in the pipeline at once. One namespace gets up to half.",
            "N",
            min=1,
            max=4096,
        ),
    ] = Settings().max_in_flight,
    listen: Annotated[
        str,
        _option(
            "listen",
            "Serve /metrics, /healthz and /readyz here. With no host, on loopback.",
            "HOST:PORT",
            callback=_matching(r"(.*:)?([0-5]?[0-9]{1,4}|6[0-4][0-9]{3})", "of the form HOST:PORT"),
        ),
    ] = "",
    log_level: Annotated[
        str,
        _option(
            "log-level",
            "debug, info, warning or error.",
            "LEVEL",
            callback=_matching("debug|info|warning|error", "debug, info, warning or error"),
        ),
    ] = "info",
) -> Settings:
    from msgspec.structs import replace

    confined = replace(policy, namespace=namespace)
    return Settings(
        confined, nats, "", lease_namespace, concurrency, max_in_flight, listen, log_level or "info"
    )
