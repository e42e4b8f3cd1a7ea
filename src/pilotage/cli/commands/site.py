"""`pilotage site`: the Kubernetes clusters of a federation."""

import asyncio
import re
import time
from typing import Annotated

import msgspec
import typer

from pilotage.api.federation import KUBECONFIG, RESOURCE, SITE, SITE_NAME, FederatedResource
from pilotage.api.schema import Json
from pilotage.cli import clusters, engines, federated
from pilotage.cli.output import PrintOption, YesOption, as_list, confirm, printable, show
from pilotage.cli.session import Session, namespace_names, verb
from pilotage.errors import Refusal
from pilotage.federation import kubeconfig
from pilotage.federation.adapters import condition
from pilotage.install import hub_access, setup
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube

app = typer.Typer(help="Join Kubernetes clusters to this hub, and take them out.", no_args_is_help=True)
TIMEOUT = 60
SiteArgument = Annotated[str, typer.Argument(metavar="SITE", help="The site's name.")]


@app.command("join")
@verb
async def join(
    session: Session,
    name: SiteArgument,
    site_context: Annotated[str, typer.Option(metavar="C", help="The kubeconfig's context for the site.")],
    namespaces: Annotated[str, typer.Option(metavar="A,B", help="The namespaces that may use it.")] = "",
    server: Annotated[
        str, typer.Option(metavar="URL", help="Its API as the hub reaches it. Default: the context's.")
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Give the hub a ServiceAccount on a site, and create the Site. Run it again to change either."""
    if not re.fullmatch(SITE_NAME, name) or len(name) > 63:
        raise typer.BadParameter("a site's name has at most 63 lower-case letters, digits and '-'.")
    allowed = {"namespaces": list(namespace_names(namespaces))} if namespaces else {}
    site: Json = {"metadata": {"name": name}, "spec": {"kubeconfigSecret": _secret_name(name), **allowed}}
    if print_only:
        return show(as_list([{"apiVersion": SITE.api_version, "kind": SITE.name} | site]), session.format)
    hub = session.kube
    remote = session.kube_for(site_context)
    namespace = await _operator_namespace(hub, "this cluster")
    remote_namespace = await _operator_namespace(remote, site_context)
    for kind, body in hub_access.objects(remote_namespace, [adapter.kind for adapter in engines.adapters()]):
        await remote.apply(kind, body)
    token = await _wait_for_token(remote, remote_namespace)
    config = kubeconfig.write(
        server or remote.server,
        token.get("ca.crt", b""),
        token["token"].decode(),
        server_name=None if server else remote.server_name,
    )
    metadata = {"name": _secret_name(name), "namespace": namespace}
    await hub.apply(kinds.SECRET, {"metadata": metadata, "data": secrets.data({KUBECONFIG: config})})
    if await hub.get(SITE, "", name):
        await hub.patch(SITE, "", name, site)
    else:
        await hub.create(SITE, site)
    found = await _wait_until_ready(hub, name)
    if session.output:
        return show(found, session.output)
    users = ", ".join(found["spec"].get("namespaces", ())) or "none yet: give --namespaces"
    print(f"The site {name} is ready. Namespaces that may use it: {users}.")


@app.command("leave")
@verb
async def leave(
    session: Session,
    name: SiteArgument,
    abandon: Annotated[bool, typer.Option("--abandon", help="Give up the copies that it still has.")] = False,
    site_context: Annotated[
        str, typer.Option(metavar="C", help="Also delete the hub's account on the site.")
    ] = "",
) -> None:
    """Delete a Site and its credentials. It must have no copy left, unless it is abandoned."""
    hub = session.kube
    if not (site := await hub.get(SITE, "", name)):
        raise Refusal(printable(f"There is no Site {name}."))
    # Not `list_if_allowed`: a refused list must not be mistaken for a site with no copies.
    resources = msgspec.convert(await clusters.list_objects(hub, RESOURCE, ""), list[FederatedResource])
    users = [
        f"{resource.metadata.namespace}/{resource.metadata.name}"
        for resource in resources
        if any(row.name == name and row.occupied for row in resource.status.sites)
    ]
    if users and not abandon:
        raise Refusal(
            f"{name} has copies of {', '.join(users)}. Take it out of their placements; "
            "or give --abandon, and they run on there with no hub."
        )
    if site_context:
        remote = session.kube_for(site_context)
        for kind, body in hub_access.objects(await _operator_namespace(remote, site_context), []):
            await remote.delete(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])
    await hub.delete(SITE, "", name, uid=site["metadata"]["uid"])
    if site["spec"]["kubeconfigSecret"] == _secret_name(name):
        await hub.delete(kinds.SECRET, await _operator_namespace(hub, "this cluster"), _secret_name(name))
    print(f"The site {name} has left.")


@app.command("rebuild")
@verb
async def rebuild(
    session: Session,
    name: SiteArgument,
    resource: Annotated[str, typer.Argument(metavar="NAME", help="A federated MySQL cluster.")],
    yes: YesOption = False,
    print_only: PrintOption = False,
) -> None:
    """Delete a following site's copy with its volumes, and clone it anew."""
    found = await federated.find(session, f"fed/{resource}")
    if not found:
        raise Refusal(printable(f"{resource!r} cannot be the name of a FederatedResource."))
    confirm(
        f"All that {resource} holds on {name} will be deleted, including writes that no other site has",
        yes or print_only,
    )
    await federated.perform(session, found, "replace", {"member": name}, print_only)


async def _wait_until_ready(hub: Kube, name: str) -> Json:
    deadline = time.monotonic() + TIMEOUT
    while True:
        site = await hub.get(SITE, "", name) or {}
        ready = condition(site, "Ready")
        if ready.get("status") == "True":
            return site
        if time.monotonic() > deadline:
            cause = ready.get(
                "message", "the hub's operator has not reported on it; is it limited to some namespaces?"
            )
            raise Refusal(printable(f"The Site {name} was created, but is not ready: {cause}"))
        await asyncio.sleep(0.3)


def _secret_name(name: str) -> str:
    return f"site-{name}"


async def _operator_namespace(kube: Kube, what: str) -> str:
    if not (found := await setup.installed_namespace(kube)):
        raise Refusal(printable(f"Pilotage is not installed in {what}: run `pilotage install` there."))
    return found


async def _wait_for_token(kube: Kube, namespace: str) -> dict[str, bytes]:
    deadline = time.monotonic() + TIMEOUT
    while "token" not in (found := secrets.values(await kube.get(kinds.SECRET, namespace, hub_access.NAME))):
        if time.monotonic() > deadline:
            raise Refusal(f"The site has put no token in the Secret {namespace}/{hub_access.NAME}.")
        await asyncio.sleep(0.2)
    return found
