"""Builders of a cluster's supporting objects: RBAC, Services, ConfigMap, disruption budget and Pilots."""

from pilotage.api import meta, pilot
from pilotage.api.cluster import ServiceAccount
from pilotage.api.schema import Json, Kind, as_json
from pilotage.cluster.engine import Endpoint
from pilotage.cluster.naming import Naming
from pilotage.kube import kinds

PORT_NAME = "db"


def service_account(naming: Naming, options: ServiceAccount) -> Json:
    return {"metadata": naming.owned(naming.base, options.annotations)}


def role(naming: Naming, members: list[str], secrets: list[str], shared: list[tuple[Kind, str]]) -> Json:
    """Return the pilots' Role. Every rule names its objects, so they can reach those of no other cluster."""
    return _role(
        naming.owned(naming.base),
        _rule(pilot.KIND, members, ["get", "list", "watch"]),
        _rule(pilot.KIND, members, ["patch"], "/status"),
        _rule(kinds.SECRET, secrets, ["get"]),
        _rule(kinds.CONFIG_MAP, [naming.backup], ["get", "list", "watch"]),
        *(_rule(kind, [name], ["get", "list", "watch", "patch"]) for kind, name in shared),
    )


def secrets_role(naming: Naming, name: str, secrets: list[str]) -> Json:
    """Return a Role that can read these Secrets, and nothing else."""
    return _role(naming.owned(name), _rule(kinds.SECRET, secrets, ["get"]))


def _role(metadata: Json, *rules: Json) -> Json:
    # A rule with no names would reach every object.
    return {"metadata": metadata, "rules": [rule for rule in rules if rule["resourceNames"]]}


def _rule(kind: Kind, names: list[str], verbs: list[str], subresource: str = "") -> Json:
    group = kind.api_version.rpartition("/")[0]
    return {
        "apiGroups": [group],
        "resources": [kind.plural + subresource],
        "resourceNames": names,
        "verbs": verbs,
    }


def role_binding(naming: Naming, name: str) -> Json:
    return {
        "metadata": naming.owned(name),
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": naming.base, "namespace": naming.key.namespace}],
    }


def headless_service(naming: Naming, port: int, server_first: bool = False) -> Json:
    """Return the Service that gives each pod a DNS name, whether or not it is ready."""
    spec = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": naming.selector,
        "ports": _ports(port, server_first),
    }
    return {"metadata": naming.owned(naming.headless), "spec": spec}


def service(
    naming: Naming, endpoint: Endpoint, port: int, server_first: bool = False, existing: Json | None = None
) -> Json:
    """Return a Service for clients. A field that the user has not set is left to Kubernetes and its webhooks.

    `existing` is the Service as it is. Kubernetes keeps an `ipFamilyPolicy` that is taken out, so a Service that
    is marked as made dual-stack is set back once.
    """
    options = endpoint.options
    given = {
        field: value for field, value in as_json(options).items() if field not in ("annotations", "labels")
    }
    spec: Json = given | {"type": options.type, "ports": _ports(port, server_first)}
    annotations = options.annotations | ({meta.DUAL_STACK: "true"} if options.dual_stack else {})
    if existing and meta.DUAL_STACK in existing["metadata"].get("annotations", {}):
        spec.setdefault("ipFamilyPolicy", "SingleStack")
    if endpoint.selector is None:
        # The server itself refuses clients when it must, and sooner than any probe could tell.
        spec["publishNotReadyAddresses"] = True
    else:
        spec["selector"] = naming.selector | endpoint.selector
    metadata = naming.owned(endpoint.name, annotations)
    return {"metadata": metadata | {"labels": options.labels | metadata["labels"]}, "spec": spec}


def config_map(naming: Naming, files: dict[str, str], trusted: bytes) -> Json:
    """Return the ConfigMap with the engine's files, and the CAs that clients should trust."""
    return {
        "metadata": naming.owned(naming.base),
        "data": files | {"ca.crt": trusted.decode(errors="replace")},
    }


def budget(naming: Naming, can_spare: bool) -> Json:
    """Return the PodDisruptionBudget, which allows one eviction if a member can be spared, and otherwise none."""
    spec = {
        "selector": {"matchLabels": naming.selector},
        "maxUnavailable": 1 if can_spare else 0,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",  # Or a member that is down would block its node's drain.
    }
    return {"metadata": naming.owned(naming.base), "spec": spec}


def pilot_resource(
    naming: Naming, member: str, tls_revision: str, orders: Json, volume: pilot.VolumeOrders | None = None
) -> Json:
    """Return a member's Pilot resource, with its orders."""
    tls = {"name": naming.tls_secret, "revision": tls_revision}
    spec = {"clusterID": naming.id, "tls": tls, "orders": orders}
    return {"metadata": naming.owned(member), "spec": spec | ({"volume": as_json(volume)} if volume else {})}


def _ports(port: int, server_first: bool) -> list[Json]:
    # By name, so that pods on the old port and the new are both reached during a roll.
    entry = {"name": PORT_NAME, "port": port, "targetPort": PORT_NAME, "protocol": "TCP"}
    return [entry | {"appProtocol": "tcp"} if server_first else entry]
