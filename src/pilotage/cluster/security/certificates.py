"""The Secret with the certificate that a cluster's members show, and the CAs that they trust."""

from datetime import datetime
from typing import Any

from pilotage.api import pilot, times, units
from pilotage.api.cluster import Tls, TlsStatus
from pilotage.api.schema import Json
from pilotage.cluster.engine import Blueprint
from pilotage.cluster.naming import Naming
from pilotage.cluster.security import credentials, identity, pki
from pilotage.cluster.view import View
from pilotage.cluster.writer import Writer
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets


async def ensure(
    writer: Writer, blueprint: Blueprint, tls: Tls, own: Json, now: datetime
) -> tuple[bytes, list[Wait]]:
    """Returns the CAs that clients should trust. While the user's certificate is unusable, the last one stays."""
    naming, waits, life = writer.naming, [], units.period(tls.duration)
    old = secrets.values(await writer.find(kinds.SECRET, naming.tls_secret))
    authority, trusted = identity.authority(own), identity.trusted(own)
    names = [*_service_names(naming, blueprint), *tls.extra_names]
    ours = pki.Pair(old.get("tls.crt", b""), old.get("tls.key", b""))
    # Also with new CAs: from outside a server, only a new certificate shows that it has read them.
    if old.get("ca.crt") != trusted or not pki.serves(ours, authority, names, now, life):
        ours = pki.issue(authority, names, now, life)
    served = {"server.crt": ours.certificate, "server.key": ours.key, "server-ca.crt": trusted}
    if tls.server_secret:
        try:
            served = await _users_certificate(writer, tls.server_secret)
        except Refusal as refusal:
            if old.get("server.crt") != old.get("tls.crt"):
                served = {key: old.get(key, value) for key, value in served.items()}
            waits.append(Wait("SecretUnusable", str(refusal)))
    values = {"ca.crt": trusted, "tls.crt": ours.certificate, "tls.key": ours.key} | served
    await writer.ensure(
        kinds.SECRET, {"metadata": naming.owned(naming.tls_secret), "data": secrets.data(values)}
    )
    return served["server-ca.crt"], waits


async def renew(writer: Writer, view: View[Any], now: datetime) -> None:
    """With no look at the spec."""
    found = view.objects[kinds.SECRET, writer.naming.tls_secret]
    old, authority = (
        secrets.values(found),
        identity.authority(view.objects[kinds.SECRET, writer.naming.identity_secret]),
    )
    new = pki.renew(old["tls.crt"], authority, now)
    values = {"tls.crt": new.certificate, "tls.key": new.key}
    if old["server.crt"] == old["tls.crt"]:
        values |= {"server.crt": new.certificate, "server.key": new.key}
    change = {
        "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
        "data": secrets.data(values),
    }
    await writer.patch(kinds.SECRET, writer.naming.tls_secret, change)


async def keep_alive(writer: Writer, view: View[Any], now: datetime) -> datetime | None:
    """While the spec is refused, the certificate is renewed as it is. Returns when to look again."""
    name = writer.naming.tls_secret
    if not (found := view.objects.get((kinds.SECRET, name))):
        return None
    if now >= pki.due(secrets.values(found)["tls.crt"]):
        await renew(writer, view, now)
        found = writer.store.get(kinds.SECRET, writer.naming.key)[name]
    revision = found["metadata"]["resourceVersion"]
    for member in view.members.values():
        if member.pilot and member.pilot.spec.tls.revision != revision:
            await writer.patch(pilot.KIND, member.name, {"spec": {"tls": {"revision": revision}}})
    return pki.due(secrets.values(found)["tls.crt"])


def status(naming: Naming, view: View[Any]) -> TlsStatus | None:
    own, ours = (
        secrets.values(view.objects.get((kinds.SECRET, name)))
        for name in (naming.identity_secret, naming.tls_secret)
    )
    try:
        return TlsStatus(
            expires=times.text(min(pki.expires(ours[key]) for key in ("tls.crt", "server.crt"))),
            authority_expires=times.text(pki.expires(own["ca.crt"])),
        )
    except (KeyError, ValueError):  # It is not made yet, or is about to be mended.
        return None


async def _users_certificate(writer: Writer, name: str) -> dict[str, bytes]:
    values = await credentials.users_secret(writer, name)
    pair = pki.Pair(values.get("tls.crt", b""), values.get("tls.key", b""))
    try:
        pki.check(pair, values.get("ca.crt", b""))
    except ValueError as error:
        raise Refusal(f"The Secret {name} cannot be used: {error}.") from error
    return {
        "server.crt": pair.certificate,
        "server.key": pki.pkcs8(pair.key),
        "server-ca.crt": values.get("ca.crt", b""),
    }


def _service_names(naming: Naming, blueprint: Blueprint) -> list[str]:
    namespace = naming.key.namespace
    suffixes = ("", f".{namespace}", f".{namespace}.svc", f".{namespace}.svc.cluster.local")
    services = (*(endpoint.name for endpoint in blueprint.endpoints), naming.headless, f"*.{naming.headless}")
    # The last two are for `kubectl port-forward`.
    return [*(service + suffix for service in services for suffix in suffixes), "localhost", "127.0.0.1"]
