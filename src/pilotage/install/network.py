"""NetworkPolicies. They limit only what comes in: the addresses of the API and of stores are not known."""

from collections.abc import Sequence

from pilotage.api import meta
from pilotage.api.pod import METRICS_PORT
from pilotage.api.schema import Json
from pilotage.cluster.resources.objects import PORT_NAME
from pilotage.install import deployment
from pilotage.install.objects import NAME, NETWORK_POLICY, Installation, Object, metadata, without_empty

MEMBERS = {"matchExpressions": [{"key": meta.CLUSTER_ID, "operator": "Exists"}]}
DRILLS = {"matchExpressions": [{"key": "pilotage.dev/drill", "operator": "Exists"}]}


def objects(installation: Installation) -> list[Object]:
    """Return the NetworkPolicies that the installation's values ask for."""
    wanted = installation.values.network_policy
    own = [for_operator(installation)] if wanted.operator else []
    return own + [
        for_databases(installation, namespace) for namespace in dict.fromkeys(wanted.database_namespaces)
    ]


def for_operator(installation: Installation) -> Object:
    """Return the policy that admits only metrics scrapes to the operator's pods."""
    scrapes = _ingress_rule(METRICS_PORT, installation.values.network_policy.scrapers)
    return _policy(f"{NAME}-operator", installation.namespace, deployment.SELECTOR, [scrapes])


def for_databases(installation: Installation, namespace: str) -> Object:
    """Return the policy for the database pods of one namespace.

    The client port goes by its name, since a MySQL cluster may choose its number.
    """
    wanted = installation.values.network_policy
    rules = [
        _ingress_rule(PORT_NAME, wanted.clients),
        _ingress_rule(PORT_NAME, [{"podSelector": DRILLS}]),
        _ingress_rule(METRICS_PORT, wanted.scrapers),
        {"from": [{"podSelector": MEMBERS}]},
        # A rule whose `from` is empty would admit everyone.
        *([{"from": list(wanted.peers)}] if wanted.peers else []),
    ]
    return _policy(f"{NAME}-databases", namespace, MEMBERS, rules)


def _ingress_rule(port: int | str, sources: Sequence[Json]) -> Json:
    return without_empty({"ports": [{"port": port, "protocol": "TCP"}], "from": list(sources)})


def _policy(name: str, namespace: str, pods: Json, rules: list[Json]) -> Object:
    spec = {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": rules}
    return NETWORK_POLICY, metadata(name, namespace) | {"spec": spec}
