"""One trace per reconcile, carried between processes in NATS headers."""

import os

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from shared.kinds import Key
from shared.plans.base import Decision
from shared.weights import describe

_w3c = TraceContextTextMapPropagator()

tracer = trace.get_tracer("turnout")


class _Service(Resource):
    def __hash__(self) -> int:
        # The exporter hashes this for every span, and the SDK's way is to write it out as JSON.
        return 0


def start_tracing(service: str) -> TracerProvider:
    """Spans always get ids, for the logs. They are exported only if an endpoint is set."""
    name = os.environ.get("OTEL_SERVICE_NAME", service)
    resource = Resource.create({"service.name": name})
    provider = TracerProvider(
        resource=_Service(resource.attributes, resource.schema_url), shutdown_on_exit=False
    )
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        # Someone who is debugging should not wait the SDK's 5 s for a trace.
        os.environ.setdefault("OTEL_BSP_SCHEDULE_DELAY", "1000")
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider


def parent_in(headers: dict[str, str]) -> Context:
    return _w3c.extract(headers)


def headers_for(span: Span) -> dict[str, str]:
    headers: dict[str, str] = {}
    _w3c.inject(headers, trace.set_span_in_context(span))
    return headers


def trace_id(span: Span) -> str:
    return trace.format_trace_id(span.get_span_context().trace_id)


def about(key: Key, generation: int) -> dict[str, str | int]:
    """What every span says. It is little, since attributes are half of what a span costs."""
    return {"turnout.resource": str(key), "turnout.generation": generation}


def decided(decision: Decision) -> dict[str, str]:
    attributes = {"turnout.held": decision.held} if decision.held else {}
    if decision.before or decision.after:
        attributes["turnout.split.before"] = describe(decision.before)
        attributes["turnout.split.after"] = describe(decision.after)
    return attributes


def mark_failed(span: Span, kind: str, error: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(trace.StatusCode.ERROR, error)
