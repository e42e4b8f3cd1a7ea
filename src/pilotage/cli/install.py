"""`pilotage install`."""

from typing import Annotated

import typer

from pilotage import __version__
from pilotage.cli import engines
from pilotage.cli.output import PrintOption, as_list, say, show
from pilotage.cli.session import Session, namespace_names, verb
from pilotage.install import objects, setup


@verb
async def install(
    session: Session,
    image: Annotated[
        str, typer.Option(metavar="REF", help="The image of the operator and the pilot.", show_default=False)
    ] = "",
    image_registry: Annotated[
        str, typer.Option(metavar="HOST/PATH", help=f"Pull HOST/PATH/pilotage:{__version__}.")
    ] = "",
    image_pull_secret: Annotated[
        str, typer.Option(metavar="NAME", help="A Secret for the image, in every namespace that runs it.")
    ] = "",
    namespaces: Annotated[
        str, typer.Option(metavar="A,B", help="Manage only these namespaces, with rights in no other.")
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Install or upgrade the CRDs, RBAC and the operator (default namespace: pilotage-system)."""
    if image and image_registry:
        raise typer.BadParameter("give --image or --image-registry, not both.")
    plan = objects.Installation(
        clusters=engines.DEFINITIONS,
        image=image or f"{image_registry.rstrip('/') or 'localhost'}/pilotage:{__version__}",
        namespace=session.given_namespace or objects.NAMESPACE,
        watched=namespace_names(namespaces),
        pull_secret=image_pull_secret,
    )
    if print_only:
        parts = setup.manifests(plan)
        show(
            as_list({"apiVersion": k.api_version, "kind": k.name} | body for k, body in parts), session.format
        )
        return
    await setup.install(session.kube, plan, say)
    if session.output:
        show({"namespace": plan.namespace, "image": plan.image, "namespaces": plan.watched}, session.output)
    else:
        print(f"Pilotage {__version__} is running in {plan.namespace}.")
