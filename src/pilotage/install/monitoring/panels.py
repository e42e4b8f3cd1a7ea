"""The Grafana dashboard, laid out from panels.yaml."""

import itertools
import json
from importlib.resources import files

import yaml

from pilotage.api.schema import Json
from pilotage.install.monitoring.targets import metadata

WIDTH, HEIGHT = 6, 7  # Of a panel, in Grafana's grid units.
PANELS_PER_LINE = 4
_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_VARIABLE_MATCHERS = ('namespace="$namespace"', 'engine="$engine"', 'db_cluster="$db_cluster"')


def dashboard() -> Json:
    """Return the dashboard's JSON model.

    Only the first row starts open, since a cluster has data only for the rows of its own engine.
    """
    panels: list[Json] = []
    ids = itertools.count(1)
    top = 0
    for title, row in yaml.safe_load((files(__package__) / "panels.yaml").read_text()).items():
        head = {
            "id": next(ids),
            "type": "row",
            "title": title,
            "gridPos": {"x": 0, "y": top, "w": 24, "h": 1},
        }
        inner = [
            {"id": next(ids), "title": name, "gridPos": _grid_position(index, top + 1)} | _panel(*row[name])
            for index, name in enumerate(row)
        ]
        if panels:
            panels.append(head | {"collapsed": True, "panels": inner})
            top += 1
        else:
            panels += [head | {"collapsed": False, "panels": []}, *inner]
            top = _grid_position(len(inner) - 1, top + 1)["y"] + HEIGHT
    source = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    return {
        "uid": "pilotage",
        "title": "Pilotage",
        "tags": ["pilotage"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": [source, *map(_variable, range(len(_VARIABLE_MATCHERS)))]},
        "panels": panels,
    }


def dashboard_config_map(namespace: str) -> Json:
    """Return the dashboard in a ConfigMap, with the label that Grafana's sidecar looks for."""
    head = metadata("pilotage-dashboard", namespace)
    head["labels"]["grafana_dashboard"] = "1"
    data = {"pilotage.json": json.dumps(dashboard())}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": head, "data": data}


def _grid_position(index: int, top: int) -> dict[str, int]:
    return {
        "x": index % PANELS_PER_LINE * WIDTH,
        "y": top + index // PANELS_PER_LINE * HEIGHT,
        "w": WIDTH,
        "h": HEIGHT,
    }


def _panel(unit: str, queries: dict[str, str]) -> Json:
    names = unit == "names"
    targets = [
        {
            "refId": chr(ord("A") + index),
            "datasource": _SOURCE,
            "expr": query.replace("{$}", _selector(len(_VARIABLE_MATCHERS))).replace(
                "[$]", "[$__rate_interval]"
            ),
            "legendFormat": legend,
            "instant": names,
            "range": not names,
        }
        for index, (legend, query) in enumerate(queries.items())
    ]
    common = {"datasource": _SOURCE, "targets": targets}
    if names:
        options = {"textMode": "name", "colorMode": "none", "graphMode": "none", "orientation": "horizontal"}
        return common | {"type": "stat", "options": options}
    return common | {
        "type": "timeseries",
        "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
    }


def _variable(index: int) -> Json:
    """Return the dashboard variable at this index, whose choices are narrowed by the variables before it."""
    name = _VARIABLE_MATCHERS[index].partition("=")[0]
    query = f"label_values(pilotage_cluster_phase{_selector(index)}, {name})"
    return {"name": name, "type": "query", "datasource": _SOURCE, "query": query, "refresh": 2, "sort": 1}


def _selector(count: int) -> str:
    """Return a PromQL selector on the first `count` dashboard variables."""
    return "{" + ", ".join(_VARIABLE_MATCHERS[:count]) + "}" if count else ""
