"""`pilotage import`: stream SQL to a loader in the primary's pod."""

import asyncio
import contextlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich import progress
from rich.console import Console

from pilotage.api.mysql import MySQLCluster
from pilotage.cli import clusters, failover_watch, import_stream
from pilotage.cli.output import printable, say, show
from pilotage.cli.session import Session, verb
from pilotage.client.engine import MEMBER_PYTHON
from pilotage.engines.mysql import dump, names
from pilotage.engines.mysql.dump import files
from pilotage.engines.mysql.dump.rules import SYSTEM_SCHEMAS
from pilotage.engines.mysql.dump.wire import Report, Request
from pilotage.errors import Refusal


@verb
async def import_(
    session: Session,
    name: clusters.NameArgument,
    filename: Annotated[
        str, typer.Option("--filename", "-f", metavar="FILE", help="SQL: plain, gzip or zstd. - is stdin.")
    ],
    database: Annotated[
        str | None, typer.Option(metavar="DATABASE", help="For a file that selects none. Created if missing.")
    ] = None,
    seed: Annotated[
        bool, typer.Option("--seed", help="Record the dump's GTIDs, to follow its server with seed: Manual.")
    ] = False,
) -> None:
    """Load a mysqldump, or other SQL, into a MySQL cluster."""
    if database is not None and (not database or not database.isprintable() or database in SYSTEM_SCHEMAS):
        raise typer.BadParameter(f"nothing can be imported into {database!r}.", param_hint="--database")
    with _open(filename) as file:
        cluster = await clusters.find(session.kube, session.namespace, name)
        _require_importable(cluster, seed)
        client = cluster.engine.client
        size = _remaining(file)
        if size is not None:
            await _verify(file, size)
        pod, _ = await client.primary(session.kube, cluster.namespace, cluster.name)
        if not pod or cluster.model.spec.stopped:
            raise Refusal(f"{cluster.name} has no primary now: `pilotage status {cluster.name}` says why.")
        request = Request(client.credentials(cluster.model, None), database or "", seed)
        loader = (*MEMBER_PYTHON, "-m", dump.__name__, msgspec.json.encode(request).decode())
        argv = session.kubectl("exec", pod, "--stdin", "--quiet", f"--container={client.name}", "--", *loader)
        with _progress("Importing", size) as advance:
            report = await import_stream.send(
                argv, file, advance, failover_watch.wait(session.kube, cluster, pod)
            )
    if f"No module named {dump.__name__}" in report.error and not report.done:
        raise Refusal(
            f"{pod} runs a pilot that is too old to import: run `pilotage restart {cluster.name}` first."
        )
    _show_result(session, cluster, report, seed)


def _require_importable(cluster: clusters.FoundCluster, seed: bool) -> None:
    if cluster.engine.client.name != names.ENGINE:
        raise Refusal(f"Only a MySQLCluster takes an import, and {cluster.name} is a {cluster.kind.name}.")
    model = cluster.model
    assert isinstance(model, MySQLCluster)
    if seed and model.spec.replicas != 1:
        raise Refusal(
            f"--seed needs a cluster of one member, and {cluster.name} has {model.spec.replicas}: "
            "set replicas to 1, and add the others with replicaOf afterwards."
        )


def _open(filename: str) -> io.BufferedReader:
    if filename == "-" and sys.stdin.isatty():
        raise typer.BadParameter("- reads a pipe or a file, and stdin is a terminal.", param_hint="-f")
    try:
        return open(os.dup(sys.stdin.fileno()), "rb") if filename == "-" else Path(filename).open("rb")  # noqa: PTH123
    except OSError as error:
        raise Refusal(printable(f"{filename} cannot be read: {error.strerror}.")) from None


def _remaining(file: io.BufferedReader) -> int | None:
    """Return how many bytes are left to read, or None for a pipe."""
    status = os.fstat(file.fileno())
    return status.st_size - file.tell() if stat.S_ISREG(status.st_mode) else None


async def _verify(file: io.BufferedReader, size: int) -> None:
    """Read the whole file first, so that a damaged one drops no table. That is far faster than loading it."""
    start = file.tell()
    try:
        with _progress("Checking", size) as advance:
            for _ in files.read(file):
                advance(Report(received=file.tell() - start))
                await asyncio.sleep(0)  # Lets Ctrl-C through.
    except Refusal as refusal:
        raise Refusal(f"{refusal} Nothing was imported.") from None
    except OSError as error:
        raise Refusal(f"The file cannot be read: {error.strerror}.") from None
    file.seek(start)


@contextlib.contextmanager
def _progress(title: str, size: int | None) -> Iterator[Callable[[Report], None]]:
    columns = (progress.DownloadColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn())
    with progress.Progress(
        title,
        progress.BarColumn(),
        *columns,
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task(title, total=size)
        yield lambda report: bar.update(task, completed=report.received)


def _show_result(session: Session, cluster: clusters.FoundCluster, report: Report, seed: bool) -> None:
    for note in report.notes:
        say(note)
    if session.output:
        result = {
            "cluster": cluster.name,
            "complete": not report.error,
            "bytes": report.received,
            "statements": report.statements,
            "line": report.line,
            "gtids": report.gtids,
            "seeded": seed and not report.error,
            "notes": report.notes,
            "error": report.error,
        }
        show(result, session.output)
    if report.error:
        least = "" if report.done else "At least "
        ran = (
            f"{least}{report.statements} statement(s) had run, up to line {report.line}, and are not undone."
        )
        raise Refusal(printable(report.error) + (f"\n{ran}" if report.statements else ""))
    if seed:
        say("Its GTIDs are recorded. Now add replicaOf, with seed: Manual.")
    elif report.gtids:
        say(
            "The dump's GTIDs were not recorded. Only a cluster that is to follow its server needs them: see --seed."
        )
    if not session.output:
        print(f"Imported {report.statements} statement(s) into {cluster.name}.")
