"""Restoring a whole cluster: create one with `spec.fromBackup`, and follow it."""

import asyncio

from pilotage.api.schema import API_VERSION, Json
from pilotage.cli import clusters, operations
from pilotage.cli.clusters import FoundCluster
from pilotage.cli.output import printable, say, show
from pilotage.cli.restore.source import Source
from pilotage.cli.session import Session
from pilotage.errors import Refusal

# The fields that a restored cluster takes from its source's spec. The others name what only the source
# may use: addresses, certificates, passwords, an archive, a ring.
COPIED_FIELDS = (
    "version",
    "image",
    "config",
    "resources",
    "storage",
    "podTemplate",
    "serviceAccount",
    "nodePools",
    "replicas",
    "port",
    "databases",
    "failover",
    "plugins",
    "repair",
    "maintenance",
    "secureSettings",
    "roleMappings",
    "securityConfig",
)
FINAL_REASONS = ("RestoreFailed", "Refused", "InvalidSpec")


async def restore(session: Session, body: Json, source: Source) -> None:
    """Create the cluster `body`, and wait until it is healthy."""
    new = body["metadata"]["name"]
    name = f"{body['kind']}/{new}"
    [engine], _ = clusters.parse(name)
    await session.kube.create(engine.definition.kind, body)
    say(f"Created the {name}")
    cluster = await wait_until_healthy(session, name, f"The {name} was created, but its data is not restored")
    if session.output:
        return show(cluster.body, session.output)
    print(printable(f"Succeeded: {new} is healthy, with the data of {source.name}."))


def cluster_body(name: str, namespace: str, source: Source) -> Json:
    """Build the new cluster from the spec that the backup recorded."""
    manifest = source.manifest
    old = manifest.spec
    spec = {key: old[key] for key in COPIED_FIELDS if key in old} | {"version": manifest.version}
    if users := old.get("users"):
        spec["users"] = [
            {k: v for k, v in user.items() if k not in ("secretName", "passwordSecret")} for user in users
        ]
    if "required" in old.get("tls", {}):
        spec["tls"] = {"required": old["tls"]["required"]}
    spec["fromBackup"] = source.from_backup
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": API_VERSION, "kind": manifest.lineage.kind, "metadata": metadata, "spec": spec}


async def wait_until_healthy(session: Session, name: str, failure: str) -> FoundCluster:
    """Follow a restore to its end. If it fails, `failure` begins the message."""
    shown = ""
    while not (cluster := await clusters.find(session.kube, session.namespace, name)).healthy:
        reason, message = cluster.waiting
        if reason in FINAL_REASONS:
            raise Refusal(printable(f"{failure}: {message}"))
        if (line := f"{reason}: {message}") != shown:
            say(line)
            shown = line
        await asyncio.sleep(operations.POLL_SECONDS)
    return cluster
