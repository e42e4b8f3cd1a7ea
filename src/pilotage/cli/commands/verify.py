"""`pilotage verify`: read what a BackupStore holds, and name what is missing or damaged."""

from typing import Annotated

import typer

from pilotage.cli import stores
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
    verdict = await stores.run(session, target, service_account, image, program, Verdict)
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
