"""The service's Prometheus metrics."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

BATCH_BUCKETS = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.marks = Gauge("logoseek_marks", "Marks in the index.", registry=registry)
        self.in_hand = Gauge("logoseek_requests_in_hand", "Requests admitted and not yet answered.", registry=registry)
        self.batches = Histogram(
            "logoseek_batch_queries", "Queries ranked together.", buckets=BATCH_BUCKETS, registry=registry
        )
        self._requests = Counter("logoseek_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram("logoseek_request_seconds", "Time to answer.", ["route"], registry=registry)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
