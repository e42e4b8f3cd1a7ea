"""`pilotage demo`: run the tour on the lab, or on the cluster of a context that the user names."""

import functools
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from pilotage.cli.demo import own_cluster, tour
from pilotage.cli.output import say
from pilotage.cli.session import Session, namespace_name
from pilotage.errors import Refusal
from pilotage.install.values import REGISTRY

ON_THE_LAB = (
    ("lab run -- pilotage status shop", "members and conditions"),
    ("lab run -- pilotage connect shop --user app", "a MySQL shell"),
    ("lab run -- pilotage drill shop --fault cut", "cut the primary's node off"),
    ("lab run -- kubectl scale mysqlcluster shop --replicas 5", "two more members"),
    ("lab down", "remove it all"),
)
ON_A_CONTEXT = (
    ("status shop", "members and conditions"),
    ("connect shop --user app", "a MySQL shell"),
    ("drill shop --fault delete-pod", "delete the primary's pod"),
    ("demo --remove", "remove what the demo made"),
)


def demo(
    take_down: Annotated[
        bool, typer.Option("--exit", help="Afterwards, take the lab down, or remove what the demo made.")
    ] = False,
    context: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run on this context's cluster, with no lab and no root."),
    ] = None,
    registry: Annotated[
        str, typer.Option(metavar="HOST/PATH", help="Build the image, and push it here. kind needs none.")
    ] = "",
    image: Annotated[str, typer.Option(metavar="REF", help="Install this image, and build none.")] = "",
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            callback=namespace_name,
            help=f"Default: {own_cluster.NAMESPACE}.",
        ),
    ] = None,
    kubeconfig: Annotated[str | None, typer.Option(metavar="FILE", help="The kubeconfig to use.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Only remove what an earlier demo made.")] = False,
) -> None:
    """Create a MySQL cluster and kill its primary: on a new lab (needs root), or on --context."""
    if context is None:
        flags = {"registry": registry, "image": image, "namespace": namespace, "kubeconfig": kubeconfig}
        if given := [flag for flag, value in (flags | {"remove": remove}).items() if value]:
            raise typer.BadParameter(
                f"--{given[0]} needs --context: the demo never uses the current context."
            )
        _on_the_lab(take_down)
        return
    if not context:  # As from a shell variable that is not set. It would select the current context.
        raise typer.BadParameter("--context is empty: the demo never uses the current context.")
    if image and registry:
        raise typer.BadParameter("give --image or --registry, not both.")
    if not re.fullmatch(REGISTRY, registry):
        raise typer.BadParameter(f"{registry!r} is not HOST or HOST/PATH, with no scheme and no tag.")
    session = Session(namespace or own_cluster.NAMESPACE, context, kubeconfig)
    if remove:
        session.run(lambda session: own_cluster.remove(session.kube, session.namespace))
    else:
        source = own_cluster.ImageSource(image, registry)
        session.run(functools.partial(_on_a_context, source=source, take_down=take_down))


def _on_the_lab(take_down: bool) -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Refusal(
            "The demo's lab needs root on Linux: run it with sudo there, "
            "or give --context NAME to use a cluster that you have."
        )
    from pilotage.cli.demo import on_lab

    if on_lab.run(take_down):
        raise typer.Exit(1)
    if not take_down:
        print("\nThe lab is still up. Try:")
        for command, purpose in ON_THE_LAB:
            print(f"  {_program()} {command}   # {purpose}")


async def _on_a_context(session: Session, source: own_cluster.ImageSource, take_down: bool) -> None:
    _, *flags = session.kubectl()  # Fails now if kubectl is missing, before anything is created.
    say(
        f"Using the context {session.context}, at {session.kube.server}, and the namespace {session.namespace}"
    )
    try:
        await own_cluster.prepare(session.kube, session.namespace, source)
        await tour.tour(session, own_cluster.manifest())
    finally:
        if take_down:
            await own_cluster.remove(session.kube, session.namespace)
    if not take_down:
        print(f"\n{tour.NAME} is still running. Try:")
        for command, purpose in ON_A_CONTEXT:
            print(f"  {_program()} {command} {shlex.join(flags)}   # {purpose}")


def _program() -> str:
    """Return how to type this program's name in the shell that started it."""
    script = Path(sys.executable).with_name("pilotage")
    if "SUDO_USER" in os.environ:
        return f"sudo {shlex.quote(str(script))}"
    return "pilotage" if shutil.which("pilotage") == str(script) else shlex.quote(str(script))
