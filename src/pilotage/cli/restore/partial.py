"""`restore --only`: restore a backup into a throwaway cluster, and copy some tables from there."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

import msgspec

from pilotage.api import meta, mysql
from pilotage.api.cluster import MAX_SET_NAME
from pilotage.api.schema import API_VERSION, Json
from pilotage.backup import throwaway
from pilotage.cli import clusters, failover_watch, operations
from pilotage.cli.clusters import FoundCluster
from pilotage.cli.output import printable, say, show, suggestion
from pilotage.cli.restore import copier_stream, target, whole
from pilotage.cli.restore.source import Source
from pilotage.cli.session import Session
from pilotage.client.engine import MEMBER_PYTHON
from pilotage.engines.mysql import names, partial
from pilotage.engines.mysql.partial import wire
from pilotage.engines.mysql.partial.selection import Selection
from pilotage.errors import Refusal
from pilotage.kube import kinds
from pilotage.kube.client import ApiError

SUFFIX = "-partial"
STAGING = "pilotage.dev/staging-database"  # An annotation of the throwaway cluster. It also tells runs apart.
DELETE_TIMEOUT = 120


async def find_target(session: Session, name: str) -> FoundCluster:
    """Return the MySQL cluster that the tables are to go into."""
    cluster = await clusters.find(session.kube, session.namespace, name)
    if cluster.kind != mysql.KIND:
        raise Refusal(f"Only a MySQLCluster takes --only, and {cluster.name} is a {cluster.kind.name}.")
    return cluster


def throwaway_body(cluster: FoundCluster, source: Source) -> Json:
    """Build the throwaway cluster. Its name is always the same, so that a cloud identity can be made to trust it."""
    manifest = source.manifest
    if manifest.lineage.kind != mysql.KIND.name:
        raise Refusal(f"--only needs a backup of a MySQLCluster, and this is of a {manifest.lineage.kind}.")
    owner = {"apiVersion": API_VERSION, "kind": mysql.KIND.name, "name": cluster.name}
    metadata = {
        "name": cluster.name[: MAX_SET_NAME - len(names.base(SUFFIX))] + SUFFIX,
        "namespace": cluster.namespace,
        "annotations": {STAGING: f"pilotage_restore_{secrets.token_hex(6)}"},
        "ownerReferences": [owner | {"uid": cluster.body["metadata"]["uid"]}],
    }
    # The target says where a pod may run, and the backup says what server reads its files.
    server: Json = {"version": manifest.version, "image": None, "config": {}, "resources": None}
    server |= {key: manifest.spec[key] for key in ("image", "config", "resources") if key in manifest.spec}
    spec = {key: value for key, value in (cluster.body["spec"] | server).items() if value is not None}
    return throwaway.cluster(mysql.KIND, metadata, spec, source.from_backup, size=manifest.size)


async def restore(session: Session, cluster: FoundCluster, body: Json, selections: list[Selection]) -> None:
    """Run the throwaway cluster `body`, copy the selections from it into `cluster`, and show the result."""
    name, staging = body["metadata"]["name"], body["metadata"]["annotations"][STAGING]
    await _admin_secret(session, cluster)
    async with _running(session, body):
        say(f"Created the throwaway cluster {name}")
        await whole.wait_until_healthy(session, f"{mysql.KIND.name}/{name}", "The backup cannot be restored")
        request = wire.Request(selections, staging, await _admin_secret(session, cluster))
        program = (*MEMBER_PYTHON, "-m", partial.__name__)
        pod = names.member(name, 0)
        argv = session.kubectl(
            "exec", pod, "--stdin", "--quiet", f"--container={names.CONTAINER}", "--", *program
        )
        moved = failover_watch.wait(session.kube, cluster, await target.primary(session, cluster))
        report = None
        try:
            report = await copier_stream.run(argv, request, moved)
            _show(session, cluster, report)  # Now, in case the wait for the deletion is interrupted.
        finally:
            if not report or report.error:
                await _drop_staging(session, cluster, staging)


async def _admin_secret(session: Session, cluster: FoundCluster) -> dict[str, str]:
    name = names.admin_secret(cluster.name)
    if not (secret := await session.kube.get(kinds.SECRET, cluster.namespace, name)):
        raise Refusal(f"The Secret {name} does not exist.")
    return dict(secret["data"])


@contextlib.asynccontextmanager
async def _running(session: Session, body: Json) -> AsyncIterator[None]:
    """Create the throwaway cluster, and delete it at the end. Another of its name is left alone."""
    kube, namespace, name = session.kube, session.namespace, body["metadata"]["name"]
    # Deleting the throwaway cluster would also delete the volumes that an earlier one of its name has retained.
    if await _remains(session, name):
        raise Refusal(
            f"The cluster {name}, or a volume of it, exists, and this command needs that name. "
            "Unless another restore is running, one was killed: delete that cluster, if it is not your own."
        )
    try:
        await kube.create(mysql.KIND, body)
        yield
    finally:
        try:
            metadata = (await kube.get(mysql.KIND, namespace, name) or {}).get("metadata", {})
            if metadata.get("annotations", {}).get(STAGING) == body["metadata"]["annotations"][STAGING]:
                say(f"Deleting the throwaway cluster {name}")
                await kube.delete(mysql.KIND, namespace, name, uid=metadata["uid"])
                async with asyncio.timeout(DELETE_TIMEOUT):
                    while await _remains(session, name):
                        await asyncio.sleep(operations.POLL_SECONDS)
        except (ApiError, TimeoutError):
            say(
                f"The throwaway cluster may still exist: run `kubectl -n {namespace} delete mysqlcluster {name}`."
            )


async def _remains(session: Session, name: str) -> bool:
    """Return whether a MySQL cluster of this name exists, or a claim of one."""
    kube, namespace = session.kube, session.namespace
    selector = f"{meta.CLUSTER}={name},{meta.ENGINE}={names.ENGINE}"
    claims, _ = await kube.list(kinds.CLAIM, namespace, labelSelector=selector)
    return bool(claims or await kube.get(mysql.KIND, namespace, name))


async def _drop_staging(session: Session, cluster: FoundCluster, staging: str) -> None:
    """Drop the staging database, which a copier that was killed or cut off has left."""
    try:
        await target.drop_staging(session, cluster, staging)
    except (Refusal, ApiError) as error:
        say(f"If {cluster.name} has the database {staging}, drop it. {error}")


def _show(session: Session, cluster: FoundCluster, report: wire.Report) -> None:
    """Print what was restored, and raise Refusal if that is not all."""
    if hint := suggestion(report.missing, report.choices):
        report.error = report.error.removesuffix(".") + hint
    for note in report.notes:
        say(note)
    if session.output:
        result = {"cluster": cluster.name, "complete": not report.error, "error": report.error}
        show(result | {"tables": msgspec.to_builtins(report.tables), "notes": report.notes}, session.output)
    else:
        for table in report.tables:
            print(printable(f"Restored {table.database}.{table.name}: {table.rows} row(s)."))
        if statements := [table.undelete for table in report.tables if table.undelete]:
            print("To bring deleted rows back into the original tables, run:")
            print(*map(printable, statements), sep="\n", flush=True)
    if report.error:
        raise Refusal(printable(report.error))
