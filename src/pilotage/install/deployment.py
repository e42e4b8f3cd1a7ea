"""The operator's Deployment."""

from pilotage.api.schema import Json
from pilotage.install.objects import NAME, Installation, metadata

LABELS = {"app.kubernetes.io/name": NAME}
LIVE = {"httpGet": {"path": "/live", "port": "health"}, "timeoutSeconds": 5}
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def deployment(plan: Installation) -> Json:
    pod: Json = {
        "serviceAccountName": NAME,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 10,
        "containers": [container(plan)],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    if plan.pull_secret:
        pod["imagePullSecrets"] = [{"name": plan.pull_secret}]
    spec = {
        "replicas": 1,
        "selector": {"matchLabels": LABELS},
        "template": {"metadata": {"labels": LABELS}, "spec": pod},
    }
    return metadata(NAME, plan.namespace, LABELS) | {"spec": spec}


def container(plan: Installation) -> Json:
    arguments = ["operator", "--namespace", plan.namespace]
    if plan.watched:
        arguments += ["--namespaces", ",".join(plan.watched)]
    if plan.pull_secret:
        arguments += ["--image-pull-secret", plan.pull_secret]
    return {
        "name": "operator",
        "image": plan.image,
        "imagePullPolicy": "IfNotPresent",
        "args": arguments,
        # Python asks for the user's name, and the image has no account for an arbitrary UID.
        "env": [{"name": "USER", "value": NAME}, {"name": "PILOTAGE_IMAGE", "value": plan.image}],
        "ports": [{"name": "health", "containerPort": 8081}],
        "startupProbe": LIVE | {"periodSeconds": 1, "failureThreshold": 120},
        "readinessProbe": LIVE | {"periodSeconds": 10},
        "livenessProbe": LIVE | {"periodSeconds": 10, "failureThreshold": 6},
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "securityContext": RESTRICTED,
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
