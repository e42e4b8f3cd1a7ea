"""Which pods Prometheus scrapes, and the labels that it gives them."""

import re
from collections.abc import Sequence

from pilotage.api import meta
from pilotage.api.pod import METRICS_PORT
from pilotage.api.schema import Json

API_VERSION = "monitoring.coreos.com/v1"
OPERATOR_JOB, PILOT_JOB = "pilotage-operator", "pilotage-pilots"
_POD = "__meta_kubernetes_pod"


def metadata(name: str, namespace: str) -> Json:
    """Return the metadata of a monitoring object."""
    return {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/part-of": "pilotage"}}


def pod_monitors(namespace: str, watched: Sequence[str] = ()) -> list[Json]:
    """Return the PodMonitors for the operator and the pilots.

    `namespace` is the operator's, and `watched` are the namespaces that it is limited to.
    """
    copied = {meta.ENGINE: "engine", meta.CLUSTER: "db_cluster", meta.POOL: "pool"}
    pilots = {"app.kubernetes.io/managed-by": "pilotage", "app.kubernetes.io/component": "database"}
    return [
        # A cluster's metrics keep its own namespace, in place of the operator's.
        _monitor(
            OPERATOR_JOB,
            namespace,
            {"matchNames": [namespace]},
            {"app.kubernetes.io/name": "pilotage"},
            {"honorLabels": True},
            [],
        ),
        _monitor(
            PILOT_JOB,
            namespace,
            {"matchNames": list(watched)} if watched else {"any": True},
            pilots,
            {},
            [{"sourceLabels": [_label(label)], "targetLabel": name} for label, name in copied.items()],
        ),
    ]


def _monitor(job: str, namespace: str, where: Json, labels: Json, options: Json, more: list[Json]) -> Json:
    relabelings = [
        # By number, since a port of the user's own may have its name.
        {"action": "keep", "sourceLabels": [f"{_POD}_container_port_number"], "regex": str(METRICS_PORT)},
        {"targetLabel": "job", "replacement": job},
        *more,
    ]
    spec = {
        "namespaceSelector": where,
        "selector": {"matchLabels": labels},
        "podMetricsEndpoints": [{"path": "/metrics", **options, "relabelings": relabelings}],
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "PodMonitor",
        "metadata": metadata(job, namespace),
        "spec": spec,
    }


def scrape_configs(namespace: str, watched: Sequence[str] = ()) -> Json:
    """Return the PodMonitors' equivalent for a Prometheus that runs without Prometheus Operator."""
    return {"scrape_configs": [_job(monitor) for monitor in pod_monitors(namespace, watched)]}


def _job(monitor: Json) -> Json:
    """Translate a PodMonitor into a scrape job."""
    spec = monitor["spec"]
    [endpoint] = spec["podMetricsEndpoints"]
    selector = ",".join(f"{label}={value}" for label, value in spec["selector"]["matchLabels"].items())
    names = spec["namespaceSelector"].get("matchNames")
    discovery = {"role": "pod", "selectors": [{"role": "pod", "label": selector}]}
    relabelings = [
        # What prometheus-operator puts first.
        {"action": "drop", "sourceLabels": [f"{_POD}_phase"], "regex": "Failed|Succeeded"},
        {"sourceLabels": ["__meta_kubernetes_namespace"], "targetLabel": "namespace"},
        {"sourceLabels": [f"{_POD}_container_name"], "targetLabel": "container"},
        {"sourceLabels": [f"{_POD}_name"], "targetLabel": "pod"},
        *endpoint["relabelings"],
    ]
    return {
        "job_name": monitor["metadata"]["name"],
        "honor_labels": endpoint.get("honorLabels", False),
        "kubernetes_sd_configs": [discovery | ({"namespaces": {"names": names}} if names else {})],
        "relabel_configs": [
            {key.replace("Label", "_label"): value for key, value in relabeling.items()}
            for relabeling in relabelings
        ],
    }


def _label(name: str) -> str:
    """Return the name under which Prometheus' service discovery shows a pod's label."""
    return f"{_POD}_label_" + re.sub(r"\W", "_", name)
