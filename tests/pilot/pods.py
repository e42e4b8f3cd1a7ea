"""A pilot's environment."""

from pilotage.api.pod import Environment


def environment(pod, address="127.0.0.1"):
    shared = {"namespace": "ns", "cluster": "x", "cluster_id": "id", "domain": "x.ns.svc", "port": 3306}
    return Environment(pod=pod, pod_uid=f"uid-{pod}", pod_ip=address, **shared)
