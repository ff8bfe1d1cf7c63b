"""What `/metrics` reports, beside the process's own figures."""

from prometheus_client import Counter, Gauge, Histogram

deliveries = Counter(
    "owner_router_deliveries", "Webhook requests, by what became of them.", ["source", "result"]
)
work = Counter("owner_router_work", "Tries at work, by how they ended.", ["kind", "result"])
reconcile_seconds = Histogram(
    "owner_router_reconcile_seconds",
    "Time taken by one reconcile.",
    buckets=(0.5, 1, 2.5, 5, 10, 30, 60, 180, 600),
)
waiting = Gauge("owner_router_waiting_work", "Work that has yet to start, on all replicas.")
failed = Gauge("owner_router_failed_work", "Work that is listed as failed, on all replicas.")
