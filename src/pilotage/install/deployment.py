"""The operator's Deployment and disruption budget."""

from pilotage.api.pod import METRICS_PORT
from pilotage.api.schema import Json
from pilotage.install.objects import NAME, Installation, given, metadata

LABELS = {"app.kubernetes.io/name": NAME}
SELECTOR = {"matchLabels": LABELS}
DOMAINS = ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
LIVE = {"httpGet": {"path": "/live", "port": "health"}, "timeoutSeconds": 5}
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def deployment(plan: Installation) -> Json:
    values = plan.values
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": SELECTOR}
    pod: Json = {
        "serviceAccountName": NAME,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 10,
        "containers": [container(plan)],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
        # Each revision by itself, or a roll would place the new pods by where the old ones are.
        "topologySpreadConstraints": [
            spread | {"topologyKey": key, "matchLabelKeys": ["pod-template-hash"]} for key in DOMAINS
        ],
    }
    chosen = {
        "imagePullSecrets": [{"name": each} for each in plan.pull_secret.split(",") if each],
        "nodeSelector": values.node_selector,
        "tolerations": list(values.tolerations),
        "affinity": values.affinity,
        "priorityClassName": values.priority_class_name,
    }
    template = {
        "metadata": given({"labels": LABELS, "annotations": values.pod_annotations}),
        "spec": pod | given(chosen),
    }
    spec = {"replicas": values.replicas, "selector": SELECTOR, "template": template}
    return metadata(NAME, plan.namespace, LABELS) | {"spec": spec}


def budget(plan: Installation) -> Json:
    """It never blocks the drain of a lone replica, or of a broken one."""
    spec = {"selector": SELECTOR, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    return metadata(NAME, plan.namespace, LABELS) | {"spec": spec}


def container(plan: Installation) -> Json:
    values = plan.values
    # Only what differs from the operator's defaults, so that an earlier image starts too.
    flags = {
        "namespaces": ",".join(plan.watched),
        "image-pull-secret": plan.pull_secret,
        "database-registry": values.database_registry,
        "mysql-versions": ",".join(values.mysql_versions),
        "log-format": "" if values.log_format == "json" else values.log_format,
    }
    arguments = ["operator", "--namespace", plan.namespace]
    arguments += [f"--{flag}={value}" for flag, value in given(flags).items()]
    resources = given({"limits": values.resources.limits, "requests": values.resources.requests})
    return {
        "name": "operator",
        "image": plan.image,
        "imagePullPolicy": "IfNotPresent",
        "args": arguments,
        # Python asks for the user's name, and the image has no account for an arbitrary UID.
        "env": [{"name": "USER", "value": NAME}, {"name": "PILOTAGE_IMAGE", "value": plan.image}],
        "ports": [
            {"name": "health", "containerPort": 8081},
            {"name": "metrics", "containerPort": METRICS_PORT},
        ],
        "startupProbe": LIVE | {"periodSeconds": 1, "failureThreshold": 120},
        "readinessProbe": LIVE | {"periodSeconds": 10},
        "livenessProbe": LIVE | {"periodSeconds": 10, "failureThreshold": 6},
        **given({"resources": resources}),
        "securityContext": RESTRICTED,
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
