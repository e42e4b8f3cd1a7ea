"""`pilotage restore`: create a cluster with `spec.fromBackup`, and follow it."""

import asyncio
import re
from typing import Annotated

import msgspec
import typer

from pilotage.api import mysql, times
from pilotage.api.backup import BACKUP, DatabaseBackup
from pilotage.api.cluster import NAME, NAME_RULE, OBJECT_NAME
from pilotage.api.restore import Manifest
from pilotage.api.schema import API_VERSION, Json
from pilotage.cli import clusters, operations, stores
from pilotage.cli.clusters import FoundCluster
from pilotage.cli.output import PrintOption, printable, say, show, suggestion
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal

# The fields that a restored cluster takes from its source's spec. The others name what only the source
# may use: addresses, certificates, Secrets, an archive, a ring.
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
)
FINAL_REASONS = ("RestoreFailed", "Refused", "InvalidSpec")


@verb
async def restore(
    session: Session,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The name of the cluster to create.")],
    source: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="BACKUP",
            help="A backup's name or ID; or, for its latest, a cluster as [NAMESPACE/]NAME or by its ID.",
        ),
    ],
    time: Annotated[
        str, typer.Option(metavar="T", help="MySQL: restore to this moment, with its zone.")
    ] = "",
    store: stores.StoreOption = "",
    service_account: stores.AccountOption = "",
    image: stores.ImageOption = "",
    print_only: PrintOption = False,
) -> None:
    """Create a cluster from a backup, shaped as its source was, and wait until it is healthy."""
    if not re.fullmatch(NAME, new):
        raise typer.BadParameter(f"a cluster's name {NAME_RULE}.")
    try:
        moment = times.parse(time).isoformat().replace("+00:00", "Z") if time else ""
    except ValueError as error:
        raise Refusal(f"The time {error}.") from None
    store, below, source = await _resolve(session, source, store)
    target = await stores.find(session, store)
    listing = await stores.read(session, target, service_account, image, source, *below)
    manifest = _pick(listing.backups, source)
    if moment and manifest.lineage.kind != mysql.KIND.name:
        raise Refusal(f"Only MySQL is restored to a time, and this is a backup of a {manifest.lineage.kind}.")
    body = _cluster_body(new, session.namespace, manifest, target.metadata.name, moment)
    # Unless one backup was named, the pilot picks, and can skip one that is damaged.
    if not moment and source in (manifest.id, manifest.name):
        body["spec"]["fromBackup"]["backup"] = manifest.id
    if print_only:
        return show(body, session.format)
    name = f"{manifest.lineage.kind}/{new}"
    [engine], _ = clusters.parse(name)
    await session.kube.create(engine.definition.kind, body)
    say(f"Created the {name}")
    cluster = await _wait_until_healthy(session, name)
    if session.output:
        return show(cluster.body, session.output)
    print(printable(f"Succeeded: {new} is healthy, with the data of {moment or source}."))


async def _resolve(session: Session, source: str, store: str) -> tuple[str, tuple[str, ...], str]:
    """Return the store, the repository path in it, and the backup to look for.

    If `source` names a DatabaseBackup, that knows all three. Otherwise the whole store is searched.
    """
    body = (
        await session.kube.get(BACKUP, session.namespace, source)
        if re.fullmatch(OBJECT_NAME, source)
        else None
    )
    if not body:
        return store, (), source
    found = msgspec.convert(body, DatabaseBackup)
    spec, status = found.spec, found.status
    if status.phase != "Succeeded":
        raise Refusal(printable(f"The backup {source} is {status.phase or 'Pending'}: {status.message}"))
    return (
        store or spec.store,
        (session.namespace, spec.cluster.kind, spec.cluster.name, status.cluster_id),
        status.id,
    )


def _pick(manifests: list[Manifest], source: str) -> Manifest:
    """Return the latest backup that `source` names. Refuse if it fits none, or several clusters."""
    matching = [manifest for manifest in manifests if source in manifest.aliases]
    if not matching:
        hint = suggestion(source, {name for manifest in manifests for name in manifest.aliases})
        raise Refusal(printable(f"The store has no backup {source}{hint or ': see `pilotage backups`.'}"))
    if len(paths := {manifest.lineage.path for manifest in matching}) > 1:
        raise Refusal(
            f"{source} fits several clusters ({', '.join(sorted(paths))}): give a backup's or a cluster's ID."
        )
    return matching[-1]


def _cluster_body(name: str, namespace: str, manifest: Manifest, store: str, moment: str) -> Json:
    """Build the new cluster from the spec that the backup recorded."""
    old = manifest.spec
    path = manifest.lineage
    spec = {key: old[key] for key in COPIED_FIELDS if key in old} | {"version": manifest.version}
    if users := old.get("users"):
        spec["users"] = [
            {k: v for k, v in user.items() if k not in ("secretName", "passwordSecret")} for user in users
        ]
    if "required" in old.get("tls", {}):
        spec["tls"] = {"required": old["tls"]["required"]}
    origin = {"namespace": path.namespace, "name": path.name, "id": path.id}
    spec["fromBackup"] = {"store": store, "cluster": origin} | ({"time": moment} if moment else {})
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": API_VERSION, "kind": path.kind, "metadata": metadata, "spec": spec}


async def _wait_until_healthy(session: Session, name: str) -> FoundCluster:
    shown = ""
    while not (cluster := await clusters.find(session.kube, session.namespace, name)).healthy:
        reason, message = cluster.waiting
        if reason in FINAL_REASONS:
            raise Refusal(printable(f"The {name} was created, but its data is not restored: {message}"))
        if (line := f"{reason}: {message}") != shown:
            say(line)
            shown = line
        await asyncio.sleep(operations.POLL_SECONDS)
    return cluster
