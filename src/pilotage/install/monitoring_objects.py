"""The objects for Prometheus Operator and Grafana that an installation asks for."""

from pilotage.api.schema import Json, Kind
from pilotage.install import monitoring
from pilotage.install.objects import LABEL, NAME, POD_MONITOR, PROMETHEUS_RULE, Installation, Object
from pilotage.kube import kinds


def objects(installation: Installation) -> list[Object]:
    """Return the monitoring objects that the installation's values turn on."""
    wanted = installation.values.monitoring
    choices = ((wanted.pod_monitors, pod_monitors), (wanted.rules, rules), (wanted.dashboard, dashboard))
    return [built for chosen, build in choices if chosen for built in build(installation)]


def pod_monitors(installation: Installation) -> list[Object]:
    return [
        _labelled(installation, POD_MONITOR, monitor)
        for monitor in monitoring.pod_monitors(installation.namespace, installation.watched)
    ]


def rules(installation: Installation) -> list[Object]:
    runbooks = installation.values.monitoring.runbooks or monitoring.RUNBOOKS
    return [
        _labelled(installation, PROMETHEUS_RULE, monitoring.prometheus_rule(installation.namespace, runbooks))
    ]


def dashboard(installation: Installation) -> list[Object]:
    return [
        _labelled(installation, kinds.CONFIG_MAP, monitoring.dashboard_config_map(installation.namespace))
    ]


def _labelled(installation: Installation, kind: Kind, body: Json) -> Object:
    labels = body["metadata"]["labels"] | installation.values.monitoring.labels | {LABEL: NAME}
    return kind, body | {"metadata": body["metadata"] | {"labels": labels}}
