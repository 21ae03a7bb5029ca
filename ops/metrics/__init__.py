"""Metrics for Prometheus, with the alert rules and dashboards that read them."""

from ops.metrics.exporter import CONTENT_TYPE, Exporter
