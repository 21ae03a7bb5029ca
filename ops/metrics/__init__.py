"""Metrics for Prometheus, with the alert rules and dashboards that read them."""
