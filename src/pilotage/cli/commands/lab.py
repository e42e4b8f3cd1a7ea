"""`pilotage lab`: a real Kubernetes on this machine."""

import os
import signal
from typing import Annotated

import typer

app = typer.Typer(help="Run a real three-node Kubernetes on this machine (needs root).", no_args_is_help=True)
EXTRAS = (
    "Also load these: elasticsearch, opensearch, cassandra, opensearch-2.19, cassandra-4.1, "
    "mysql-8.4.0, mysql-9.6.0, elasticsearch-8.19.5, elasticsearch-9.2, opensearch-any-user, ldap, "
    "minio, azurite."
)


@app.command()
def up(
    extras: Annotated[list[str] | None, typer.Option("--with", metavar="IMAGES", help=EXTRAS)] = None,
    operator: Annotated[bool, typer.Option(help="Install the operator from the current code.")] = True,
    sites: Annotated[
        int, typer.Option(metavar="N", help="Have at least this many clusters, joined to site1.")
    ] = 1,
) -> None:
    """Start the lab, or bring the running one up to date and undo its faults."""
    from pilotage.lab import control

    control.up([name for listed in extras or () for name in listed.split(",")], operator, sites)


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...")],
    site: Annotated[str, typer.Option(metavar="NAME", help="Whose kubeconfig and DNS.")] = "site1",
) -> None:
    """Run a command in the lab's network, with KUBECONFIG, kubectl, helm and mysql."""
    from pilotage.lab import control

    argv = control.command(command, site)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


@app.command()
def fault(
    action: Annotated[str, typer.Argument(metavar="cut|heal|crash|boot")],
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A node such as node1, a site such as site2, or api.")
    ],
) -> None:
    """Cut a node, a site or the API server off and heal it, or crash it and boot it."""
    from pilotage.lab import control

    control.fault(action, target)


@app.command()
def down() -> None:
    """End the lab and remove its volumes. Downloads and images stay cached."""
    from pilotage.lab import control

    control.down()
