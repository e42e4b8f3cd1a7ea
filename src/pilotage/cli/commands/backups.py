"""`pilotage backups`: list what a BackupStore holds."""

from pilotage.api.restore import Manifest
from pilotage.api.schema import Json
from pilotage.cli import stores
from pilotage.cli.output import show, table
from pilotage.cli.session import Session, verb


@verb
async def backups(
    session: Session,
    store: stores.StoreOption = "",
    service_account: stores.AccountOption = "",
    image: stores.ImageOption = "",
) -> None:
    """List the backups that a store itself holds, oldest first."""
    target = await stores.find(session, store)
    items = [
        _described(manifest)
        for manifest in (await stores.read(session, target, service_account, image)).backups
    ]
    if session.output:
        return show({"items": items}, session.output)
    header = ["ID", "NAMESPACE", "KIND", "CLUSTER", "CLUSTER ID", "VERSION", "MiB"]
    keys = ("id", "namespace", "kind", "cluster", "clusterID", "version")
    rows = [[*(item[key] for key in keys), f"{item['size'] / 2**20:,.1f}"] for item in items]
    print("\n".join(table(header, rows)) if rows else f"The store {target.metadata.name} holds no backup.")


def _described(manifest: Manifest) -> Json:
    return {
        "id": manifest.id,
        "name": manifest.name,
        "namespace": manifest.lineage.namespace,
        "kind": manifest.lineage.kind,
        "cluster": manifest.lineage.name,
        "clusterID": manifest.lineage.id,
        "version": manifest.version,
        "startedAt": manifest.started,
        "finishedAt": manifest.finished,
        "size": manifest.size,
    }
