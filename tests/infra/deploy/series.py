from prometheus_client.metrics import MetricWrapperBase

from shared import metrics


def declared():
    """Each metric by the name that a query uses, with its labels. A histogram goes by its buckets."""
    suffixes = {"counter": "_total", "histogram": "_bucket", "gauge": ""}
    found = (metric for metric in vars(metrics).values() if isinstance(metric, MetricWrapperBase))
    return {metric._name + suffixes[metric._type]: set(metric._labelnames) for metric in found}
