"""A run in figures: where its context, time and money went."""

from ops.reports.analysis.figures import analyze
