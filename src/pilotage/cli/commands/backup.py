"""`pilotage backup`: create a DatabaseBackup, and follow it."""

import time

from pilotage.api.backup import BACKUP
from pilotage.api.schema import API_VERSION, Json
from pilotage.cli import clusters, operations, stores
from pilotage.cli.output import PrintOption, show
from pilotage.cli.session import Session, verb


@verb
async def backup(
    session: Session,
    name: clusters.NameArgument,
    store: stores.StoreOption = "",
    print_only: PrintOption = False,
) -> None:
    """Take a backup, and wait until it is in the store."""
    cluster = await clusters.find(session.kube, session.namespace, name)
    target = await stores.find(session, store)
    body: Json = {
        "apiVersion": API_VERSION,
        "kind": BACKUP.name,
        "metadata": {"name": f"{cluster.name}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"},
        "spec": {"cluster": {"kind": cluster.kind.name, "name": cluster.name}, "store": target.metadata.name},
    }
    body["metadata"]["namespace"] = cluster.namespace
    if print_only:
        return show(body, session.format)
    operations.show_result(session, await operations.create_and_wait(session.kube, BACKUP, body))
