"""`pilotage monitoring`: print the configuration for Prometheus and Grafana."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from pilotage.cli import output
from pilotage.cli.output import Format, OutputOption
from pilotage.cli.session import namespace_names
from pilotage.errors import Refusal
from pilotage.install import monitoring as manifests
from pilotage.install import objects


class Part(StrEnum):
    """What `pilotage monitoring` can print."""

    MONITORS = "monitors"
    RULES = "rules"
    DASHBOARD = "dashboard"


def monitoring(
    what: Annotated[Part, typer.Argument(metavar="WHAT", help="monitors, rules or dashboard.")],
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="The operator's namespace.")
    ] = objects.NAMESPACE,
    namespaces: Annotated[str, typer.Option(metavar="A,B", help="Scrape pilots only in these.")] = "",
    runbooks: Annotated[
        str, typer.Option(metavar="URL", help="Where your copy of runbooks.md is.")
    ] = manifests.RUNBOOKS,
    plain: Annotated[
        bool, typer.Option("--plain", help="Print Prometheus's or Grafana's own file, not objects.")
    ] = False,
    form: OutputOption = None,
) -> None:
    """Print the PodMonitors, the alert rules or the Grafana dashboard."""
    if not runbooks or any(character in runbooks for character in "#{} "):
        raise Refusal(
            f"--runbooks {json.dumps(runbooks)} must be a page's address, with no '#', brace or space."
        )
    home = namespace_names(namespace)
    watched = namespace_names(namespaces)
    if len(home) != 1:
        raise Refusal("--namespace names one namespace: the operator's.")
    match what:
        case Part.MONITORS if plain:
            data = manifests.scrape_configs(home[0], watched)
        case Part.MONITORS:
            data = output.as_list(manifests.pod_monitors(home[0], watched))
        case Part.RULES:
            data = manifests.rules(runbooks) if plain else manifests.prometheus_rule(home[0], runbooks)
        case Part.DASHBOARD:
            data = manifests.dashboard() if plain else manifests.dashboard_config_map(home[0])
    default = Format.JSON if plain and what is Part.DASHBOARD else Format.YAML
    output.show(data, form or default)
