"""`pilotage verify`: read what a BackupStore holds, and name what is missing or damaged."""

from typing import Annotated

import msgspec
import typer

from pilotage.api.backup import BACKUP, BackupStore, DatabaseBackup
from pilotage.cli import clusters, stores
from pilotage.cli.output import printable, say, show
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal
from pilotage.verifier import Verdict

TIMEOUT = 7 * 24 * 3600


@verb
async def verify(
    session: Session,
    backup: Annotated[
        str,
        typer.Argument(
            metavar="[BACKUP]",
            help="A backup's name or ID, or a cluster as [NAMESPACE/]NAME. Default: the whole store.",
        ),
    ] = "",
    store: stores.StoreOption = "",
    service_account: stores.AccountOption = "",
    image: stores.ImageOption = "",
) -> None:
    """Read a backup or a whole store, and name each missing or damaged piece and the backups that need it."""
    store, below, wanted = await stores.resolve(session, backup, store)
    target = await stores.find(session, store)
    say(f"Reading every piece in {target.metadata.name}, from a pod in {session.namespace}")
    program = stores.Program("pilotage.verifier", (wanted, *below), TIMEOUT, writes=not target.spec.read_only)
    before = await _on_record(session, target, wanted)
    verdict = await stores.run(session, target, service_account, image, program, Verdict)
    # Those that have ended or expired meanwhile are rightly not among the ones that were read.
    verdict = verdict.expecting(before & await _on_record(session, target, wanted))
    if not verdict.backups:
        which = f"backup {backup}: see `pilotage backups`" if backup else "backup"
        raise Refusal(printable(f"The store {target.metadata.name} has no {which}."))
    if session.output:
        damage = [
            {"object": found.key, "problem": found.problem, "backups": list(found.backups)}
            for found in verdict.damage
        ]
        show({"backups": verdict.backups, "damage": damage, "unlisted": verdict.unlisted}, session.output)
    else:
        _print(verdict)
    if verdict.unmarked:
        say(
            printable(
                f"The damage is not marked in the store, so new backups may count on it: {verdict.unmarked}"
            )
        )
    raise typer.Exit(1 if verdict.damage else 0)


async def _on_record(session: Session, store: BackupStore, wanted: str) -> set[str]:
    """Return the paths of the backups that the namespace's DatabaseBackups say are in the store."""
    bodies = await clusters.list_objects(session.kube, BACKUP, session.namespace)
    paths = set()
    for backup in msgspec.convert(bodies, list[DatabaseBackup]):
        status, cluster = backup.status, backup.spec.cluster
        names = backup.metadata.name, status.id, status.cluster_id, cluster.name
        there = status.store and status.store.place == store.spec.place
        good = status.phase == "Succeeded" and not backup.metadata.deletion_timestamp
        if there and good and wanted in ("", *names, f"{session.namespace}/{cluster.name}"):
            paths.add(f"{session.namespace}/{cluster.kind}/{cluster.name}/{status.cluster_id}/{status.id}")
    return paths


def _print(verdict: Verdict) -> None:
    for found in verdict.damage:
        print(printable(f"{found.key}: {found.problem}."))
        print(printable(f"  Needed by {', '.join(found.backups) or 'no backup'}"))
    if not verdict.damage:
        print(f"Verified {len(verdict.backups)} backup(s). Nothing is missing or damaged.")
        return
    harmed = {backup for found in verdict.damage for backup in found.backups}
    count = len(verdict.damage) + verdict.unlisted
    print(f"{count} object(s) cannot be used. {len(harmed)} of {len(verdict.backups)} backup(s) need them.")
    if not verdict.unmarked and not all(found.sound for found in verdict.damage):
        print("Take a new backup: it counts on none of them.")
