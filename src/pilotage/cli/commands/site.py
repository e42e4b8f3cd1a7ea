"""`pilotage site`: the Kubernetes clusters of a federation."""

import asyncio
import re
import time
from datetime import timedelta
from typing import Annotated

import msgspec
import typer

from pilotage.api import units
from pilotage.api.federation import RESOURCE, SITE, SITE_NAME, FederatedResource
from pilotage.api.schema import Json
from pilotage.cli import clusters, engines, federated, site_account
from pilotage.cli.output import PrintOption, YesOption, as_list, confirm, printable, say, show
from pilotage.cli.session import Session, namespace_names, verb
from pilotage.errors import Refusal
from pilotage.federation import credentials, kubeconfig
from pilotage.federation.adapters import condition
from pilotage.federation.copies import listed
from pilotage.federation.credentials import LEGACY_ACCOUNT, Credentials, Grant
from pilotage.install import hub_access, setup
from pilotage.install.objects import CRD
from pilotage.kube import kinds
from pilotage.kube.client import Kube

app = typer.Typer(help="Join Kubernetes clusters to this hub, and take them out.", no_args_is_help=True)
TIMEOUT = 60
TOKEN_SECONDS = 24 * 3600
SiteArgument = Annotated[str, typer.Argument(metavar="SITE", help="The site's name.")]


@app.command("join")
@verb
async def join(
    session: Session,
    name: SiteArgument,
    site_context: Annotated[str, typer.Option(metavar="C", help="The kubeconfig's context for the site.")],
    namespaces: Annotated[
        str, typer.Option(metavar="A,B", help="All the namespaces that may use it. Default: the Site's.")
    ] = "",
    server: Annotated[
        str,
        typer.Option(
            metavar="URL", help="Its API as the hub reaches it. Default: as before, or the context's."
        ),
    ] = "",
    token_lifetime: Annotated[
        str, typer.Option(metavar="TIME", help="How long each token lasts. Default: as before, or 24h.")
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Give the hub a ServiceAccount on a site, and create the Site. Run it again to change or repair either."""
    if not re.fullmatch(SITE_NAME, name) or len(name) > 63:
        raise typer.BadParameter("a site's name has at most 63 lower-case letters, digits and '-'.")
    seconds = _token_seconds(token_lifetime)
    allowed = {"namespaces": list(namespace_names(namespaces))} if namespaces else {}
    site: Json = {"metadata": {"name": name}, "spec": {"kubeconfigSecret": _secret_name(name), **allowed}}
    if print_only:
        return show(as_list([{"apiVersion": SITE.api_version, "kind": SITE.name} | site]), session.format)
    hub = session.kube
    remote = session.kube_for(site_context)
    home = await _operator_namespace(hub, "this cluster")
    remote_home = await _operator_namespace(remote, site_context)
    await _require_renewing_hub(hub)
    existing = await hub.get(SITE, "", name)
    wanted = ((existing or {}).get("spec", {}) | allowed).get("namespaces", [])
    old = await _credentials(hub, home, name)
    legacy_token = await site_account.legacy_token(remote, remote_home)
    was_legacy = bool(legacy_token) and old.token == legacy_token

    authority = await site_account.authority(remote, remote_home)
    given = (server, None) if server else _earlier_address(old, remote, authority, was_legacy)
    address = given or (remote.server, remote.server_name)
    grant = Grant(
        namespace=remote_home,
        account=hub_access.account(name),
        seconds=seconds or (old.grant.seconds if old.grant else TOKEN_SECONDS),
        own_server=given is not None,
        replaces_legacy=was_legacy or bool(old.grant and old.grant.replaces_legacy),
    )
    grant = await site_account.create(remote, grant, [adapter.kind for adapter in engines.adapters()], wanted)
    token, grant = await credentials.request_token(remote, grant)
    config = kubeconfig.write(address[0], authority, token, server_name=address[1])
    await hub.apply(
        kinds.SECRET, credentials.secret_fields(config, grant, name=_secret_name(name), namespace=home)
    )
    await (hub.patch(SITE, "", name, site) if existing else hub.create(SITE, site))
    if removed := await site_account.unbind(remote, grant.account, keep=wanted):
        say(f"The hub is no longer admitted to {listed(removed)}.")
    found = await _wait_until_ready(hub, home, name)
    if grant.replaces_legacy:  # Only now, since the hub may have needed it until it had the new token.
        await _revoke_legacy(hub, home, remote, remote_home, name)
        await _forget_legacy(hub, home, name)
    elif await site_account.has_legacy(remote, remote_home):
        say(
            f"The site also has the account {remote_home}/{LEGACY_ACCOUNT}, with rights in every namespace. "
            "Join again each Site that uses it; if none does, delete that ServiceAccount, "
            "and the ClusterRole and ClusterRoleBinding of its name."
        )
    if missing := [namespace for namespace in wanted if namespace not in grant.namespaces]:
        say(f"The site lacks {listed(missing)}: create what is missing there, and run this again.")
    if remote_home in wanted:
        say(f"With the namespace {remote_home}, the hub has all the rights of the site's operator.")
    if session.output:
        return show(found, session.output)
    users = ", ".join(grant.namespaces) or ("none yet" if wanted else "none yet: give --namespaces")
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
        home = await _operator_namespace(hub, "this cluster")
        remote_home = await _operator_namespace(remote, site_context)
        await site_account.delete(remote, remote_home, hub_access.account(name))
        used = credentials.read(await hub.get(kinds.SECRET, home, site["spec"]["kubeconfigSecret"]))
        if used.legacy or (used.grant and used.grant.replaces_legacy):
            await _revoke_legacy(hub, home, remote, remote_home, name)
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


def _token_seconds(text: str) -> int:
    """Return the seconds of --token-lifetime, or 0 if it was not given."""
    if not text:
        return 0
    life = units.period(text) if re.fullmatch(r"\d{1,7}[smhd]", text) else timedelta()
    if not credentials.SHORTEST_LIFE <= life <= timedelta(days=30):
        raise typer.BadParameter(f"{text!r} is not a time from 10m to 30d.", param_hint="--token-lifetime")
    return int(life.total_seconds())


def _earlier_address(
    old: Credentials, remote: Kube, authority: bytes, same_cluster: bool
) -> tuple[str, str | None] | None:
    """Return the address that was given for a Site before, or None if the context's is to be used."""
    server, server_name, old_authority = kubeconfig.address(old.content)
    if not (old.grant.own_server if old.grant else old.legacy and server != remote.server):
        return None
    if not same_cluster and old_authority != authority:
        raise Refusal(
            printable(
                f"The Site has the server {server}, but the context's cluster has another CA: give --server."
            )
        )
    return server, server_name


async def _require_renewing_hub(hub: Kube) -> None:
    """Refuse a hub of a release that lists across namespaces, and would let the token expire."""
    definition = await hub.get(CRD, "", f"{SITE.plural}.{SITE.api_version.partition('/')[0]}") or {}
    if "tokenExpiresAt" not in str(definition.get("spec")):
        raise Refusal(
            "The hub's Pilotage is older than this command, and cannot renew tokens: upgrade it first."
        )


async def _revoke_legacy(hub: Kube, home: str, remote: Kube, remote_home: str, name: str) -> None:
    """Delete the site's account with rights in every namespace, unless a Site other than `name` still uses it."""
    if not await site_account.has_legacy(remote, remote_home):
        return
    token = await site_account.legacy_token(remote, remote_home)
    users = [
        site["metadata"]["name"]
        for site in (await hub.list(SITE))[0]
        if token
        and site["metadata"]["name"] != name
        and credentials.read(await hub.get(kinds.SECRET, home, site["spec"]["kubeconfigSecret"])).token
        == token
    ]
    if users:
        say(f"The account {LEGACY_ACCOUNT} keeps its rights until you also join again: {', '.join(users)}.")
    else:
        await site_account.delete_legacy(remote, remote_home)
        say(f"The account {LEGACY_ACCOUNT} is deleted, with its token and its rights in every namespace.")


async def _forget_legacy(hub: Kube, home: str, name: str) -> None:
    """Note that the Site is done with the account of release 0.1, which another hub may create again."""
    found = await _credentials(hub, home, name)
    if found.grant:
        grant = msgspec.structs.replace(found.grant, replaces_legacy=False)
        change = credentials.secret_fields(found.content, grant, resourceVersion=found.version)
        await hub.patch(kinds.SECRET, home, _secret_name(name), change)


async def _credentials(hub: Kube, home: str, name: str) -> Credentials:
    return credentials.read(await hub.get(kinds.SECRET, home, _secret_name(name)))


async def _wait_until_ready(hub: Kube, home: str, name: str) -> Json:
    """Wait until the hub reaches the site with the token in its Secret, which it may renew, and return the Site."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        site = await hub.get(SITE, "", name) or {}
        grant = (await _credentials(hub, home, name)).grant
        current = grant and site.get("status", {}).get("tokenExpiresAt") == grant.expires_at
        ready = condition(site, "Ready") if current else {}
        if ready.get("status") == "True" and ready["observedGeneration"] == site["metadata"]["generation"]:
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
