"""The alerts of alerts.yaml, each with a link to its runbook."""

from importlib.resources import files

import yaml

from pilotage.api.schema import Json
from pilotage.install.monitoring.targets import API_VERSION, metadata

RUNBOOKS = "docs/runbooks.md"  # Until the user says where their copy is.


def rules(runbooks: str = RUNBOOKS) -> Json:
    """Return the content of a Prometheus rules file. `runbooks` is the URL that each alert links to."""
    groups = yaml.safe_load((files(__package__) / "alerts.yaml").read_text())
    return {
        "groups": [
            {"name": f"pilotage-{group}", "rules": [_rule(name, alerts[name], runbooks) for name in alerts]}
            for group, alerts in groups.items()
        ]
    }


def prometheus_rule(namespace: str, runbooks: str = RUNBOOKS) -> Json:
    """Return the same rules as a PrometheusRule object."""
    head = {"apiVersion": API_VERSION, "kind": "PrometheusRule", "metadata": metadata("pilotage", namespace)}
    return head | {"spec": rules(runbooks)}


def _rule(name: str, alert: Json, runbooks: str) -> Json:
    summary = (
        alert["summary"].replace("CLUSTER", "<namespace>/<db_cluster>").replace("POD", "<namespace>/<pod>")
    )
    return {
        "alert": name,
        "expr": " ".join(alert["expr"].split()).replace("CLUSTER", "namespace, engine, db_cluster"),
        "for": alert["for"],
        "labels": {"severity": alert["severity"]},
        "annotations": {
            "summary": summary.replace("<", "{{ $labels.").replace(">", " }}"),
            "runbook_url": f"{runbooks}#{name.lower()}",
        },
    }
