"""Health as Prometheus reads it."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from leastaction.models.answers import STATUSES
from leastaction.monitor.checkup import VERDICTS, Facts
from leastaction.monitor.scores import BASELINES

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ABOUT = {
    "verdict": "1 for the verdict that the service has, which is that of its worst model.",
    "writable": "0 while requests are refused because they cannot be stored.",
    "journal_bytes": "What has been taken since the last checkpoint.",
    "stale_seconds": "The age of these figures if the model is too busy to be asked, or else 0.",
    "broker_connected": "Whether the service is subscribed at its MQTT broker.",
    "refusals": "Requests and messages that this process has refused, by HTTP status.",
    "device_verdict": "1 for the verdict that a device has.",
    "status": "1 for the status of the last row.",
    "rows": "Rows over the model's whole life, by status.",
    "labels": "Labels that the model has learned.",
    "unplaced_labels": "Labels that wait for a row near their sample time.",
    "missed_labels": "Labels that were taken and could not be learned, by cause.",
    "last_row_age_seconds": "Since the last row came.",
    "last_label_age_seconds": "Since the last label came.",
    "scored_labels": "The recent labels that the errors are over.",
    "passed_over_labels": "Recent wild labels, which the model and the errors leave out.",
    "error": "The recent RMSE, or error rate for classes, of the model and of the baselines.",
    "bias": "The recent mean of the prediction less the label.",
    "coverage": "The share of the recent labels that the 90% interval held.",
}
_COUNTERS = "rows", "refusals", "missed_labels"
_OWN = "writable", "journal_bytes", "stale_seconds", "broker_connected"

_Sample = tuple[str, dict[str, str], float | None]


def exposition(health: Facts, refusals: Counter[int]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(health, refusals))
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, health: Facts, refusals: Counter[int]) -> None:
        self._health, self._refusals = health, refusals

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"leastaction_{name}", text, "counter" if name in _COUNTERS else "gauge")
            for name, text in _ABOUT.items()
        }
        for name, labels, value in self._samples():
            if value is not None:
                ending = "_total" * (name in _COUNTERS)
                families[name].add_sample(families[name].name + ending, labels, float(value))
        return (family for family in families.values() if family.samples)

    def _samples(self) -> Iterator[_Sample]:
        health = self._health
        yield from (("verdict", {"verdict": x}, x == health["verdict"]) for x in VERDICTS)
        yield from ((name, {}, health[name]) for name in _OWN)
        yield from (("refusals", {"code": str(x)}, n) for x, n in sorted(self._refusals.items()))
        yield "unplaced_labels", {}, health["unplaced"]
        yield from (("missed_labels", {"cause": x}, n) for x, n in health["missed"].items())
        for device, own in health.get("devices", {}).items():
            for verdict in VERDICTS:
                labels = {"device": device, "verdict": verdict}
                yield "device_verdict", labels, verdict == own["verdict"]
            yield from _of_model(own, {"device": device})
        if "status" in health:
            yield from _of_model(health, {})


def _of_model(facts: Facts, labels: dict[str, str]) -> Iterator[_Sample]:
    for status in STATUSES:
        yield "status", labels | {"status": status}, status == facts["status"]
        yield "rows", labels | {"status": status}, facts["statuses"][status]
    yield "labels", labels, facts["counts"]["labels"]
    for noun in "row", "label":
        yield f"last_{noun}_age_seconds", labels, facts[f"last_{noun}"]["age"]
    for target, own in facts["targets"].items():
        named = labels | {"target": target}
        yield "scored_labels", named, own["scored"]
        yield "passed_over_labels", named, own["passed_over"]
        yield from (("error", named | {"predictor": x}, own[x]) for x in ("model", *BASELINES))
        yield from ((name, named, own[name]) for name in ("bias", "coverage"))
