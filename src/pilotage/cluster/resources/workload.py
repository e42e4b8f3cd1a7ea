"""A pool's StatefulSet, its pods and its claims, built and not yet written."""

from typing import Any

from msgspec import Struct

from pilotage.api import meta, units
from pilotage.api.pod import METRICS_PORT, PEER_PORT, PRIVATE, PROBE_PORT, RUNTIME, claim_path
from pilotage.api.schema import Json
from pilotage.cluster.engine import Pool
from pilotage.cluster.naming import CLAIM_PREFIX, Naming
from pilotage.cluster.resources.backup_stores import VOLUME_PREFIX
from pilotage.cluster.resources.objects import PORT_NAME
from pilotage.controller.applied_hash import digest

# On each pod. Raise it when pilots learn an order that an earlier one must not silently ignore.
PILOT_LEVEL, _LEVEL = 2, "pilotage.dev/pilot-level"
_LOCKED_DOWN = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


class Platform(Struct, frozen=True):
    """What the operator knows of its surroundings. None of it ever restarts a member."""

    image: str
    pull_secret: str = ""
    assigns_users: bool = False
    registry: str = ""  # In place of the stock images' own.
    pinned: dict[str, tuple[str, ...]] = {}  # For each engine, the patch releases that new clusters start on.


def revision(pool: Pool) -> str:
    """A digest of what the user chose, so that a new operator or pilot image rolls nothing."""
    return digest([pool.server.image, pool.server.port, pool.resources, pool.template, *pool.claims])


def pilot_level(annotations: dict[str, str]) -> int:
    """The level of the pilot in a pod with these annotations. The first release noted none."""
    level = annotations.get(_LEVEL, "")
    return int(level) if level.isdecimal() else 1


def stateful_set(
    naming: Naming, platform: Platform, pool: Pool, replicas: int, existing: Json | None
) -> Json:
    first_claim = {"metadata": {"name": CLAIM_PREFIX[:-1]}, "spec": claim(naming, pool, "")["spec"]}
    spec = {
        "replicas": replicas,
        "serviceName": naming.headless,
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "revisionHistoryLimit": 2,
        "selector": {"matchLabels": naming.selector | {meta.POOL: pool.name}},
        "template": _template(naming, platform, pool),
        "volumeClaimTemplates": [
            _as_built(existing["spec"]["volumeClaimTemplates"][0]) if existing else first_claim
        ],
    }
    return {
        "metadata": naming.owned(pool.set_name, {meta.POOL_SPEC: pool.source} if pool.source else None),
        "spec": spec,
    }


def claim(naming: Naming, pool: Pool, member: str) -> Json:
    metadata = naming.retained(CLAIM_PREFIX + member)
    spec: Json = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": pool.storage.size}}}
    if pool.storage.class_name:
        spec["storageClassName"] = pool.storage.class_name
    return {"metadata": metadata | {"labels": metadata["labels"] | {meta.POOL: pool.name}}, "spec": spec}


def _as_built(template: Json) -> Json:
    """A claim template can never change. This is it without the server's defaults."""
    spec = {key: value for key, value in template["spec"].items() if key != "volumeMode"}
    return {"metadata": {"name": template["metadata"]["name"]}, "spec": spec}


def _template(naming: Naming, platform: Platform, pool: Pool) -> Json:
    server, chosen = pool.server, pool.template
    user = {"runAsUser": server.user, "runAsGroup": server.user, "fsGroup": server.user}
    folders = {"pilot": RUNTIME, "tmp": "/tmp"} | {
        f"scratch-{n}": path for n, path in enumerate(server.scratch)
    }
    claims = {f"{VOLUME_PREFIX}{n}": name for n, name in enumerate(pool.claims)}
    mounts = {"private": PRIVATE, CLAIM_PREFIX[:-1]: server.data} | {
        k: claim_path(v) for k, v in claims.items()
    }
    siblings = {"labelSelector": {"matchLabels": naming.selector}}
    spec = {
        "serviceAccountName": naming.base,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 120,
        "securityContext": {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
            "fsGroupChangePolicy": "OnRootMismatch",
            **({} if platform.assigns_users else user),
        },
        "imagePullSecrets": [{"name": each} for each in platform.pull_secret.split(",") if each],
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [
                    {"weight": weight, "podAffinityTerm": siblings | {"topologyKey": key}}
                    for key, weight in (("kubernetes.io/hostname", 100), ("topology.kubernetes.io/zone", 100))
                ]
            }
        },
        "initContainers": [_injector(platform)],
        "containers": [_container(naming, platform, pool, folders | mounts)],
        "volumes": [
            *({"name": name, "emptyDir": {}} for name in folders),
            {"name": "private", "emptyDir": {"medium": "Memory"}},
            *({"name": key, "persistentVolumeClaim": {"claimName": name}} for key, name in claims.items()),
        ],
    }
    annotations = {meta.REVISION: revision(pool), "kubectl.kubernetes.io/default-container": server.container}
    annotations[_LEVEL] = str(PILOT_LEVEL)
    if server.pulled(platform.registry) != server.image:
        annotations[meta.IMAGE] = server.image
    return {
        "metadata": {
            "labels": chosen.metadata.labels
            | naming.labels
            | pool.labels
            | {meta.POOL: pool.name, "app.kubernetes.io/component": "database"},
            "annotations": chosen.metadata.annotations | annotations,
        },
        "spec": merged(spec, chosen.spec),
    }


def _injector(platform: Platform) -> Json:
    return {
        "name": "pilot",
        "image": platform.image,
        "imagePullPolicy": "IfNotPresent",
        # -f, because after a reboot of the node it runs again over its own copy.
        "command": ["cp", "-Rf", "/opt/pilotage/runtime/.", RUNTIME],
        "volumeMounts": [{"name": "pilot", "mountPath": RUNTIME}],
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": _LOCKED_DOWN,
    }


def _container(naming: Naming, platform: Platform, pool: Pool, mounts: dict[str, str]) -> Json:
    server, resources = pool.server, pool.resources
    fields = {
        "POD": "metadata.name",
        "POD_UID": "metadata.uid",
        "POD_IP": "status.podIP",
        "NODE": "spec.nodeName",
    }
    values = {
        "NAMESPACE": naming.key.namespace,
        "CLUSTER": naming.key.name,
        "CLUSTER_ID": naming.id,
        "DOMAIN": naming.host(naming.headless),
        "PORT": str(server.port),
        "DATA": server.data,
        "MEMORY": str(int(units.quantity(resources.limits.get("memory", 0)))),
    }
    # A Service finds a named port in the first container that has it, and the user's own was there first.
    metrics = "pilot-metrics" if "metrics" in _port_names(pool.template.spec) else "metrics"
    ports = {PORT_NAME: server.port, "probes": PROBE_PORT, "peers": PEER_PORT, metrics: METRICS_PORT}
    return {
        "name": server.container,
        "image": server.pulled(platform.registry),
        "command": [f"{RUNTIME}/bin/python3", "-I", "-m", server.pilot],
        "env": [
            {"name": "USER", "value": "pilot"},  # For libraries that ask, where the user has no passwd entry.
            *(
                {"name": f"PILOTAGE_{name}", "valueFrom": {"fieldRef": {"fieldPath": path}}}
                for name, path in fields.items()
            ),
            *({"name": f"PILOTAGE_{name}", "value": value} for name, value in values.items()),
        ],
        "ports": [{"name": name, "containerPort": port, "protocol": "TCP"} for name, port in ports.items()],
        "resources": {
            "limits": {name: str(amount) for name, amount in resources.limits.items()},
            "requests": {name: str(amount) for name, amount in resources.requests.items()},
        },
        "readinessProbe": _probe("/ready", period=2, failures=2),
        "livenessProbe": _probe("/live", period=20, failures=3),
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
        "securityContext": _LOCKED_DOWN,
    }


def _port_names(spec: Json) -> list[Any]:
    def each_of(parent: Json, key: str) -> list[Json]:
        found = parent.get(key)
        return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []

    containers = (*each_of(spec, "containers"), *each_of(spec, "initContainers"))
    return [port.get("name") for each in containers for port in each_of(each, "ports")]


def _probe(path: str, period: int, failures: int) -> Json:
    timing = {"periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": period}
    return {"httpGet": {"path": path, "port": PROBE_PORT}, **timing}


def merged(ours: Any, theirs: Any, keep_nulls: bool = False) -> Any:
    """Maps merge, and so do lists of named things. Any other value replaces, and null removes."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        both = ours | {key: merged(ours.get(key), value, keep_nulls) for key, value in theirs.items()}
        return {key: value for key, value in both.items() if value is not None or keep_nulls}
    if isinstance(ours, list) and isinstance(theirs, list):
        for key in ("mountPath", "containerPort", "name"):
            if all(isinstance(each, dict) and key in each for each in ours + theirs):
                named = ({each[key]: each for each in side} for side in (ours, theirs))
                return list(merged(next(named), next(named), keep_nulls).values())
    return theirs
