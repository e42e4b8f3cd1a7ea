"""The operator's Deployment and disruption budget."""

from pilotage.api.pod import METRICS_PORT
from pilotage.api.schema import Json
from pilotage.install.objects import NAME, Installation, metadata, without_empty

LABELS = {"app.kubernetes.io/name": NAME}
SELECTOR = {"matchLabels": LABELS}
TOPOLOGY_KEYS = ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
LIVE_PROBE = {"httpGet": {"path": "/live", "port": "health"}, "timeoutSeconds": 5}
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def deployment(installation: Installation) -> Json:
    """Return the operator's Deployment."""
    values = installation.values
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": SELECTOR}
    pod: Json = {
        "serviceAccountName": NAME,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 10,
        "containers": [container(installation)],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
        # Spread each revision by itself, or a rollout would place the new pods by where the old ones are.
        "topologySpreadConstraints": [
            spread | {"topologyKey": key, "matchLabelKeys": ["pod-template-hash"]} for key in TOPOLOGY_KEYS
        ],
    }
    optional = {
        "imagePullSecrets": [{"name": name} for name in installation.pull_secret.split(",") if name],
        "nodeSelector": values.node_selector,
        "tolerations": list(values.tolerations),
        "affinity": values.affinity,
        "priorityClassName": values.priority_class_name,
    }
    template = {
        "metadata": without_empty({"labels": LABELS, "annotations": values.pod_annotations}),
        "spec": pod | without_empty(optional),
    }
    spec = {"replicas": values.replicas, "selector": SELECTOR, "template": template}
    return metadata(NAME, installation.namespace, LABELS) | {"spec": spec}


def budget(installation: Installation) -> Json:
    """Return the operator's PodDisruptionBudget. It never blocks the drain of a lone or broken replica."""
    spec = {"selector": SELECTOR, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    return metadata(NAME, installation.namespace, LABELS) | {"spec": spec}


def container(installation: Installation) -> Json:
    """Return the operator's container."""
    values = installation.values
    # Only what differs from the operator's defaults, so that an earlier image starts too.
    flags = {
        "namespaces": ",".join(installation.watched),
        "image-pull-secret": installation.pull_secret,
        "database-registry": values.database_registry,
        "mysql-versions": ",".join(values.mysql_versions),
        "log-format": "" if values.log_format == "json" else values.log_format,
    }
    arguments = ["operator", "--namespace", installation.namespace]
    arguments += [f"--{flag}={value}" for flag, value in without_empty(flags).items()]
    resources = without_empty({"limits": values.resources.limits, "requests": values.resources.requests})
    return {
        "name": "operator",
        "image": installation.image,
        "imagePullPolicy": "IfNotPresent",
        "args": arguments,
        # Python asks for the user's name, and the image has no account for an arbitrary UID.
        "env": [{"name": "USER", "value": NAME}, {"name": "PILOTAGE_IMAGE", "value": installation.image}],
        "ports": [
            {"name": "health", "containerPort": 8081},
            {"name": "metrics", "containerPort": METRICS_PORT},
        ],
        "startupProbe": LIVE_PROBE | {"periodSeconds": 1, "failureThreshold": 120},
        "readinessProbe": LIVE_PROBE | {"periodSeconds": 10},
        "livenessProbe": LIVE_PROBE | {"periodSeconds": 10, "failureThreshold": 6},
        **without_empty({"resources": resources}),
        "securityContext": RESTRICTED,
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
