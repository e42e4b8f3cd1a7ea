"""The cluster that `restore --only` copies into: whether it can take the tables, and clearing up in it."""

import asyncio

from pilotage.cli.clusters import FoundCluster
from pilotage.cli.output import printable
from pilotage.cli.session import Session
from pilotage.engines.mysql import names
from pilotage.engines.mysql.dump.sessions import identifier
from pilotage.engines.mysql.partial.selection import Selection
from pilotage.errors import Refusal

QUERY_TIMEOUT = 120


async def primary(session: Session, cluster: FoundCluster) -> str:
    """Return the primary's pod, or refuse."""
    pod, _ = await cluster.engine.client.primary(session.kube, cluster.namespace, cluster.name)
    if not pod or cluster.model.spec.stopped:
        raise Refusal(f"{cluster.name} has no primary now: `pilotage status {cluster.name}` says why.")
    return pod


async def require_room(session: Session, cluster: FoundCluster, selections: list[Selection]) -> None:
    """Refuse unless the primary takes writes, and has none of the tables. A whole database needs an empty one."""
    places = [(selection.into, table) for selection in selections for table in selection.tables or ("",)]
    counts = (
        f"SELECT COUNT(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA = {_literal(database)}"
        + (f" AND TABLE_NAME = {_literal(table)}" if table else "")
        for database, table in places
    )
    read_only, *taken = (await _query(session, cluster, ";".join(("SELECT @@read_only", *counts)))).split()
    if read_only != "0":
        raise Refusal(f"The primary of {cluster.name} is read-only, as when the cluster follows a source.")
    for (database, table), count in zip(places, taken, strict=True):
        if count != "0":
            problem = (
                f"The table {database}.{table} exists, and is not replaced: give another --into."
                if table
                else f"The database {database} has tables, and none is replaced: "
                "name the missing ones as --only DB.TABLE, or give another --into."
            )
            raise Refusal(printable(problem))


async def drop_staging(session: Session, cluster: FoundCluster, staging: str) -> None:
    """Drop the staging database. It soon gives up on a lock, since the application would wait behind it."""
    await _query(
        session, cluster, f"SET lock_wait_timeout = 5; DROP DATABASE IF EXISTS {identifier(staging)}"
    )


def _literal(text: str) -> str:
    return f"_utf8mb4 X'{text.encode().hex()}'"


async def _query(session: Session, cluster: FoundCluster, statements: str) -> str:
    """Run statements on the primary as admin, with the client that every release's pods have."""
    shell = cluster.engine.client.shell(names.admin_secret(cluster.name), ("-BN", "--execute", statements))
    argv = session.kubectl(
        "exec", await primary(session, cluster), f"--container={names.CONTAINER}", "--", *shell
    )
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*argv, stdout=pipe, stderr=pipe)
    try:
        out, err = await asyncio.wait_for(process.communicate(), QUERY_TIMEOUT)
    except TimeoutError:
        process.kill()
        raise Refusal(f"The primary of {cluster.name} does not answer.") from None
    if process.returncode:
        why = " ".join(err.decode(errors="replace").split())[-500:].rstrip(".")
        raise Refusal(printable(f"The primary of {cluster.name} cannot be queried: {why}."))
    return out.decode()
