"""Builds Prometheus metric families from plain values."""

from collections.abc import Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Series = Mapping[Any, float]
"""Maps the value of a label, or a tuple of them, to a sample."""


def gauge(name: str, help_text: str, values: float | Series, *labels: str) -> Metric:
    return _fill(GaugeMetricFamily(name, help_text, labels=labels), values)


def counter(name: str, help_text: str, values: float | Series, *labels: str) -> Metric:
    return _fill(CounterMetricFamily(name, help_text, labels=labels), values)


def _fill(family: GaugeMetricFamily | CounterMetricFamily, values: float | Series) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(key if isinstance(key, tuple) else (key,), float(value))
    return family
