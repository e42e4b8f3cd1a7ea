"""NetworkPolicies. They limit only what comes in: the addresses of the API and of stores are not known."""

from collections.abc import Sequence

from pilotage.api import meta
from pilotage.api.pod import METRICS_PORT
from pilotage.api.schema import Json
from pilotage.cluster.resources.objects import PORT_NAME
from pilotage.install import deployment
from pilotage.install.objects import NAME, NETWORK_POLICY, Installation, Object, given, metadata

MEMBERS = {"matchExpressions": [{"key": meta.CLUSTER_ID, "operator": "Exists"}]}
DRILLS = {"matchExpressions": [{"key": "pilotage.dev/drill", "operator": "Exists"}]}


def objects(plan: Installation) -> list[Object]:
    wanted = plan.values.network_policy
    own = [for_operator(plan)] if wanted.operator else []
    return own + [for_databases(plan, each) for each in dict.fromkeys(wanted.database_namespaces)]


def for_operator(plan: Installation) -> Object:
    scrapes = _port(METRICS_PORT, plan.values.network_policy.scrapers)
    return _policy(f"{NAME}-operator", plan.namespace, deployment.SELECTOR, [scrapes])


def for_databases(plan: Installation, namespace: str) -> Object:
    """The client port goes by its name, since a MySQL cluster may choose its number."""
    wanted = plan.values.network_policy
    rules = [
        _port(PORT_NAME, wanted.clients),
        _port(PORT_NAME, [{"podSelector": DRILLS}]),
        _port(METRICS_PORT, wanted.scrapers),
        {"from": [{"podSelector": MEMBERS}]},
        # A rule whose `from` is empty would admit everyone.
        *([{"from": list(wanted.peers)}] if wanted.peers else []),
    ]
    return _policy(f"{NAME}-databases", namespace, MEMBERS, rules)


def _port(port: int | str, sources: Sequence[Json]) -> Json:
    return given({"ports": [{"port": port, "protocol": "TCP"}], "from": list(sources)})


def _policy(name: str, namespace: str, pods: Json, rules: list[Json]) -> Object:
    spec = {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": rules}
    return NETWORK_POLICY, metadata(name, namespace) | {"spec": spec}
