"""Finds the settings of the installed operator that bear on a forecast."""

from itertools import pairwise
from typing import NamedTuple

from pilotage import __version__
from pilotage.api.schema import Json
from pilotage.cli import pins
from pilotage.cluster.resources.workload import Platform
from pilotage.install import objects
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

_DEFAULTS = "so it is taken to have its default settings, with no mysqlVersions"


class Operator(NamedTuple):
    """The operator's settings, and what a user should know of it."""

    platform: Platform
    namespaces: tuple[str, ...] = ()  # Those that it manages. With none, all.
    notes: tuple[str, ...] = ()


async def find(kube: Kube, namespace: str) -> Operator:
    """Read the operator's Deployment in this namespace. If it is not there or may not be read, assume the defaults."""
    try:
        found = await kube.get(kinds.DEPLOYMENT, namespace, objects.NAME)
        why = f"There is no operator in {namespace}, {_DEFAULTS}. If it is elsewhere, give --operator-namespace."
    except ApiError as error:
        if error.code != 403:
            raise
        found = None
        why = f"You may not get the operator's Deployment in {namespace}, {_DEFAULTS}."
    return _described(found) if found else Operator(Platform(objects.NAME), notes=(why,))


def _described(deployment: Json) -> Operator:
    containers = deployment["spec"]["template"]["spec"]["containers"]
    container = next((entry for entry in containers if entry["name"] == "operator"), containers[0])
    words = [part for word in container.get("args", ()) for part in word.split("=", 1)]
    flags = dict(pairwise(words))
    variables = {entry["name"]: entry.get("value", "") for entry in container.get("env", ())}
    versions = flags.get("--mysql-versions") or variables.get("PILOTAGE_MYSQL_VERSIONS", "")
    platform = Platform(
        container["image"],
        pull_secret=flags.get("--image-pull-secret", ""),
        registry=flags.get("--database-registry", ""),
        pinned={"mysql": pins.parse_versions(versions)},
    )
    notes = []
    tag = platform.image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    if tag[:1].isdecimal() and not f"{tag}-".startswith(f"{__version__}-"):
        notes.append(
            f"The operator's image is {tag}, and this forecast is by {__version__}: they may differ."
        )
    if deployment["spec"].get("replicas") == 0:
        notes.append("The operator is scaled to 0, so nothing happens until it runs.")
    return Operator(platform, tuple(filter(None, flags.get("--namespaces", "").split(","))), tuple(notes))
