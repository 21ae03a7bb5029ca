"""Numbers by metric and labels, in a form that can be stored and added up."""

from bisect import bisect_left
from collections.abc import Iterator

from msgspec import Struct
from prometheus_client import core
from prometheus_client.registry import Collector

from ops.metrics.catalog import METRICS, Metric

_BETWEEN = "\x1f"


class Samples(Struct):
    # By metric, then by its joined labels: one number, or each bucket's count and then the sum.
    series: dict[str, dict[str, list[float]]] = {}

    def add(self, name: str, *labels: str, amount: float = 1) -> None:
        self._cells(name, _BETWEEN.join(labels))[-1] += amount

    def at_least(self, name: str, *labels: str, value: float) -> None:
        cells = self._cells(name, _BETWEEN.join(labels))
        cells[-1] = max(cells[-1], value)

    def observe(self, name: str, *labels: str, value: float) -> None:
        cells = self._cells(name, _BETWEEN.join(labels))
        cells[bisect_left(METRICS[name].buckets, value)] += 1
        cells[-1] += value

    def merge(self, other: "Samples") -> None:
        for name, series in other.series.items():
            for key, theirs in series.items():
                ours = self._cells(name, key)
                ours[:] = map(sum, zip(ours, theirs, strict=True))

    def _cells(self, name: str, key: str) -> list[float]:
        series, buckets = self.series.setdefault(name, {}), METRICS[name].buckets
        return series.setdefault(key, [0.0] * (len(buckets) + 2 if buckets else 1))


class Families(Collector):
    """Samples as prometheus-client wants them."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    def collect(self) -> Iterator[core.Metric]:
        for name, metric in METRICS.items():
            zeros = {key: [0.0] for key in (metric.always if metric.labels else [""])}
            yield _family(f"perennial_{name}", metric, zeros | self._samples.series.get(name, {}))


def _family(name: str, metric: Metric, series: dict[str, list[float]]) -> core.Metric:
    family = core.Metric(name, metric.about, metric.type)
    for key, (*counts, total) in sorted(series.items()):
        labels = dict(zip(metric.labels, key.split(_BETWEEN), strict=False))
        if counts:
            for n, bound in enumerate([*(str(float(b)) for b in metric.buckets), "+Inf"], 1):
                family.add_sample(f"{name}_bucket", labels | {"le": bound}, sum(counts[:n]))
            family.add_sample(f"{name}_count", labels, sum(counts))
        suffix = {"counter": "_total", "gauge": "", "histogram": "_sum"}[metric.type]
        family.add_sample(name + suffix, labels, round(total, 8))  # As `analyze` rounds dollars.
    return family
