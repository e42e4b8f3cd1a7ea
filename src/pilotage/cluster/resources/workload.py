"""Builders of a pool's StatefulSet, pod template and claims."""

from msgspec import Struct
from msgspec.structs import replace

from pilotage.api import meta, units
from pilotage.api.pod import METRICS_PORT, PEER_PORT, PRIVATE, PROBE_PORT, RUNTIME, UNREADY_AFTER, claim_path
from pilotage.api.schema import Json, Kind
from pilotage.cluster import revisions
from pilotage.cluster.engine import Pool
from pilotage.cluster.naming import CLAIM_PREFIX, Naming
from pilotage.cluster.resources import canonical, merging, pod_annotations
from pilotage.cluster.resources.backup_stores import VOLUME_PREFIX
from pilotage.cluster.resources.objects import PORT_NAME
from pilotage.cluster.view import Key
from pilotage.controller.applied_hash import digest

# Noted on each pod. Raise it when pilots learn an order that an earlier pilot must not silently ignore.
# 2 can verify and filter a MySQL source. 3 can change settings and restart a Java server in its pod,
# create keyspaces, and repair the ranges of a lost Cassandra node.
PILOT_LEVEL = 3
_LEVEL_ANNOTATION = "pilotage.dev/pilot-level"
_LOCKED_DOWN = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


class Platform(Struct, frozen=True):
    """The settings of the operator's installation that go into pods. A change of them never restarts a member."""

    image: str  # The operator's own image, from which the pilot is copied.
    pull_secret: str = ""  # Names, separated by commas.
    assigns_users: bool = False  # The platform picks each pod's UID, as OpenShift does.
    registry: str = ""  # A private registry for the stock images.
    pinned: dict[str, tuple[str, ...]] = {}  # For each engine, the patch releases that new clusters start on.
    domain: str = ""  # The Kubernetes cluster's DNS domain, if it is known.
    architecture: str = ""  # The only one that `image` runs on, if it is not built for several.


def revision(pool: Pool) -> str:
    """Return the digest that decides whether a pod is out of date, and so must be restarted.

    It covers only what the user chose, so that a new operator or pilot image restarts nothing. A spec that
    means the same as one of the pool's recent revisions keeps that revision.
    """
    spelling = _spelling(pool)
    meaning = ""
    for known in pool.revisions:
        if spelling in (known.name, known.spelling):
            return known.name
        meaning = meaning or _meaning(pool)  # It is slow, and at rest the first spelling matches.
        if meaning == known.meaning:
            return known.name
    return spelling


def _spelling(pool: Pool) -> str:
    """Return the digest of what the user chose, as it is written. Running pods carry it, so it cannot change."""
    return digest([pool.server.image, pool.server.port, pool.resources, pool.template, *pool.claims])


def _meaning(pool: Pool) -> str:
    """Return a digest that two spellings share only if they make the same pods.

    That must hold on any platform, since a running pod may have been made under other settings than today's.
    """
    unnamed = Naming(Key("?", "?", "?"), Kind("?", "?", "?"), "?", "?")
    platforms = Platform("?"), Platform("?", pull_secret="?", assigns_users=True)
    try:
        pods = [_pod_template(unnamed, platform, replace(pool, labels={}), "") for platform in platforms]
    except (ValueError, TypeError):  # The spec is invalid.
        return _spelling(pool)
    return digest([pod | {"spec": canonical.pod_spec(pod["spec"])} for pod in pods])


def template_revision(found: Json) -> str:
    """Return the revision of a StatefulSet's pod template. See `revision`."""
    return str(found["spec"]["template"]["metadata"].get("annotations", {}).get(meta.REVISION, ""))


def template_image(found: Json, container: str) -> str:
    """Return the server's image in a StatefulSet's pod template, as it was before any private registry was applied."""
    if named := found["spec"]["template"]["metadata"].get("annotations", {}).get(meta.IMAGE):
        return str(named)
    return next(
        str(entry["image"])
        for entry in found["spec"]["template"]["spec"]["containers"]
        if entry["name"] == container
    )


def pilot_level(annotations: dict[str, str]) -> int:
    """Return the PILOT_LEVEL of the pod that has these annotations.

    Pods of the first release have none: it is 1.
    """
    level = annotations.get(_LEVEL_ANNOTATION, "")
    return int(level) if level.isdecimal() else 1


def stateful_set(
    naming: Naming, platform: Platform, pool: Pool, replicas: int, existing: Json | None
) -> Json:
    """Return a pool's StatefulSet. `existing` is the one in Kubernetes, whose claim template must be kept.

    It is Parallel and OnDelete: the pilot decides when its server starts, and the operator which pod
    restarts.
    """
    first_claim = {"metadata": {"name": CLAIM_PREFIX[:-1]}, "spec": claim(naming, pool, "")["spec"]}
    current = revisions.Revision(revision(pool), _spelling(pool), _meaning(pool))
    annotations = revisions.annotation(current, pool.revisions)
    if pool.source:
        annotations[meta.POOL_SPEC] = pool.source
    spec = {
        "replicas": replicas,
        "serviceName": naming.headless,
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "revisionHistoryLimit": 2,
        "selector": {"matchLabels": naming.selector | {meta.POOL: pool.name}},
        "template": _pod_template(naming, platform, pool, current.name),
        "volumeClaimTemplates": [
            _existing_claim_template(existing["spec"]["volumeClaimTemplates"][0]) if existing else first_claim
        ],
    }
    return {"metadata": naming.owned(pool.set_name, annotations), "spec": spec}


def claim(naming: Naming, pool: Pool, member: str) -> Json:
    """Return a member's PersistentVolumeClaim, which outlives the resource."""
    metadata = naming.retained(CLAIM_PREFIX + member)
    spec: Json = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": pool.storage.size}}}
    if pool.storage.class_name:
        spec["storageClassName"] = pool.storage.class_name
    return {"metadata": metadata | {"labels": metadata["labels"] | {meta.POOL: pool.name}}, "spec": spec}


def _existing_claim_template(template: Json) -> Json:
    """Return a StatefulSet's claim template, which can never change, without the API server's defaults."""
    spec = {key: value for key, value in template["spec"].items() if key != "volumeMode"}
    return {"metadata": {"name": template["metadata"]["name"]}, "spec": spec}


def _pod_template(naming: Naming, platform: Platform, pool: Pool, revision: str) -> Json:
    server = pool.server
    overrides = pool.template
    user = {"runAsUser": server.user, "runAsGroup": server.user, "fsGroup": server.user}
    folders = {"pilot": RUNTIME, "tmp": "/tmp"} | {
        f"scratch-{n}": path for n, path in enumerate(server.scratch)
    }
    claims = {f"{VOLUME_PREFIX}{n}": name for n, name in enumerate(pool.claims)}
    mounts = {"private": PRIVATE, CLAIM_PREFIX[:-1]: server.data} | {
        volume: claim_path(claim_name) for volume, claim_name in claims.items()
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
        "imagePullSecrets": [{"name": secret} for secret in platform.pull_secret.split(",") if secret],
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [
                    {"weight": weight, "podAffinityTerm": siblings | {"topologyKey": key}}
                    for key, weight in (("kubernetes.io/hostname", 100), ("topology.kubernetes.io/zone", 100))
                ]
            }
        },
        "initContainers": [_pilot_init_container(platform, pool)],
        "containers": [_server_container(naming, platform, pool, folders | mounts)],
        "volumes": [
            *({"name": name, "emptyDir": {}} for name in folders),
            {"name": "private", "emptyDir": {"medium": "Memory"}},
            *({"name": key, "persistentVolumeClaim": {"claimName": name}} for key, name in claims.items()),
        ],
    }
    if platform.architecture:
        spec["nodeSelector"] = {meta.ARCHITECTURE: platform.architecture}
    for_others = pod_annotations.with_defaults(overrides.metadata.annotations, server, [*folders, "private"])
    annotations = {meta.REVISION: revision, meta.DEFAULT_CONTAINER: server.container}
    annotations[_LEVEL_ANNOTATION] = str(PILOT_LEVEL)
    if server.pulled(platform.registry) != server.image:
        annotations[meta.IMAGE] = server.image
    return {
        "metadata": {
            "labels": overrides.metadata.labels
            | naming.labels
            | pool.labels
            | {meta.POOL: pool.name, "app.kubernetes.io/component": "database"},
            "annotations": for_others | annotations,
        },
        "spec": merging.merged_pod(
            merging.without(spec, overrides.remove), merging.with_own_data_volume(overrides.spec)
        ),
    }


def _pilot_init_container(platform: Platform, pool: Pool) -> Json:
    """Return the init container that copies the pilot, with its Python, into the pod.

    It has the server's resources, so the pod has the server's QoS class and passes any quota or LimitRange that
    the server does. That reserves nothing more, since it ends before the server starts. Amounts that a user
    gives it in `podTemplate` go over small ones, because a limit of theirs may be below the server's request.
    """
    resources = _resources(pool)
    if merging.init_container(pool.template.spec, "pilot").get("resources"):
        resources = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}}
    return {
        "name": "pilot",
        "image": platform.image,
        "imagePullPolicy": "IfNotPresent",
        # -f, because after a reboot of the node it runs again over its own copy.
        "command": ["cp", "-Rf", "/opt/pilotage/runtime/.", RUNTIME],
        "volumeMounts": [{"name": "pilot", "mountPath": RUNTIME}],
        "resources": resources,
        "securityContext": _LOCKED_DOWN,
    }


def _server_container(naming: Naming, platform: Platform, pool: Pool, mounts: dict[str, str]) -> Json:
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
    metrics = "pilot-metrics" if "metrics" in merging.port_names(pool.template.spec) else "metrics"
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
        "resources": _resources(pool),
        "readinessProbe": _probe("/ready", server.probe_period, UNREADY_AFTER, timeout=2),
        "livenessProbe": _probe("/live", period=20, failures=3, timeout=20),
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
        "securityContext": _LOCKED_DOWN,
    }


def _resources(pool: Pool) -> Json:
    return {
        "limits": {name: str(amount) for name, amount in pool.resources.limits.items()},
        "requests": {name: str(amount) for name, amount in pool.resources.requests.items()},
    }


def _probe(path: str, period: int, failures: int, timeout: int) -> Json:
    timing = {"periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": timeout}
    return {"httpGet": {"path": path, "port": PROBE_PORT}, **timing}
