"""The Secret `BASE-tls`: the certificates that a cluster's members present, and the CAs that they trust.

`tls.crt`, `tls.key` and `ca.crt` come from the cluster's own CA. `server.crt`, `server.key` and
`server-ca.crt` are what clients see: the same, unless `spec.tls.serverSecret` names the user's own.
"""

from datetime import datetime
from typing import Any

from pilotage.api import pilot, times, units
from pilotage.api.cluster import Tls, TlsStatus
from pilotage.api.reasons import Reason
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
    writer: Writer, blueprint: Blueprint, tls: Tls, own: Json, now: datetime, domain: str
) -> tuple[bytes, list[Wait]]:
    """Write the TLS Secret, with a new certificate if one is needed. `own` is the identity Secret.

    The certificate has the full names under `cluster.local`, and under `domain` if that is another.
    Returns the CAs that clients should trust, and a wait if the user's certificate is unusable. In that case
    the last usable one stays.
    """
    naming = writer.naming
    lifetime = units.period(tls.duration)
    waits = []
    old = secrets.values(await writer.find(kinds.SECRET, naming.tls_secret))
    authority = identity.authority(own)
    trusted = identity.trusted(own)
    names = [*_service_names(naming, blueprint, domain), *tls.extra_names]
    ours = pki.Pair(old.get("tls.crt", b""), old.get("tls.key", b""))
    # New CAs get a new certificate too: from outside a server, nothing else shows that it has read them.
    if old.get("ca.crt") != trusted or not pki.is_current(ours, authority, names, now, lifetime):
        ours = pki.issue(authority, names, now, lifetime)
    served = {"server.crt": ours.certificate, "server.key": ours.key, "server-ca.crt": trusted}
    if tls.server_secret:
        try:
            served = await _read_server_secret(writer, tls.server_secret)
        except Refusal as refusal:
            if old.get("server.crt") != old.get("tls.crt"):
                served = {key: old.get(key, value) for key, value in served.items()}
            waits.append(Wait(Reason.SECRET_UNUSABLE, str(refusal)))
    values = {"ca.crt": trusted, "tls.crt": ours.certificate, "tls.key": ours.key} | served
    await writer.ensure(
        kinds.SECRET, {"metadata": naming.owned(naming.tls_secret), "data": secrets.data(values)}
    )
    return served["server-ca.crt"], waits


async def renew(writer: Writer, view: View[Any], now: datetime) -> None:
    """Renew the certificate with the names and lifetime that it already has, so that it needs no valid spec."""
    found = view.objects[kinds.SECRET, writer.naming.tls_secret]
    old = secrets.values(found)
    authority = identity.authority(view.objects[kinds.SECRET, writer.naming.identity_secret])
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
    """Keep the certificates from expiring while the spec is not followed, and tell the pilots of new ones.

    Returns when the members' own is next due, or None if there is none that can be read.
    """
    name = writer.naming.tls_secret
    try:
        found = view.objects[kinds.SECRET, name]
        due = pki.due(secrets.values(found)["tls.crt"])
    except (KeyError, ValueError):
        return None
    if now >= due:
        await renew(writer, view, now)
        found = writer.caches.get(kinds.SECRET, writer.naming.key)[name]
    if renewed := await _renewed_by_user(writer, view.cluster.spec.tls, secrets.values(found)):
        unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
        found = await writer.patch(kinds.SECRET, name, {"metadata": unchanged, "data": secrets.data(renewed)})
    revision = found["metadata"]["resourceVersion"]
    for member in view.members.values():
        if member.pilot and member.pilot.spec.tls.revision != revision:
            await writer.patch(pilot.KIND, member.name, {"spec": {"tls": {"revision": revision}}})
    return pki.due(secrets.values(found)["tls.crt"])


async def _renewed_by_user(writer: Writer, tls: Tls, old: dict[str, bytes]) -> dict[str, bytes] | None:
    """Return the user's certificate if it renews the one that is served: the same names and CAs, and a later end.

    Anything else is a change, which waits with the spec.
    """
    if not tls.server_secret or old["server.crt"] == old["tls.crt"]:
        return None
    try:
        new = await _read_server_secret(writer, tls.server_secret)
    except Refusal:
        return None
    same_trust = new["server-ca.crt"] == old.get("server-ca.crt", b"")
    return new if same_trust and pki.renews(new["server.crt"], old["server.crt"]) else None


def status(naming: Naming, view: View[Any]) -> TlsStatus | None:
    """Return when the certificates and the CA expire, or None if they cannot be read."""
    authority = secrets.values(view.objects.get((kinds.SECRET, naming.identity_secret)))
    tls = secrets.values(view.objects.get((kinds.SECRET, naming.tls_secret)))
    try:
        return TlsStatus(
            expires=times.text(min(pki.expires(tls[key]) for key in ("tls.crt", "server.crt"))),
            authority_expires=times.text(pki.expires(authority["ca.crt"])),
        )
    except (KeyError, ValueError):  # A Secret is not made yet, or is about to be repaired.
        return None


async def _read_server_secret(writer: Writer, name: str) -> dict[str, bytes]:
    """Return the user's own certificate under the TLS Secret's keys, or raise Refusal if it is unusable."""
    values = await credentials.read_secret(writer, name)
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


def _service_names(naming: Naming, blueprint: Blueprint, domain: str) -> list[str]:
    namespace = naming.key.namespace
    domains = dict.fromkeys(filter(None, ("cluster.local", domain)))
    suffixes = ("", f".{namespace}", f".{namespace}.svc", *(f".{namespace}.svc.{name}" for name in domains))
    services = (*(endpoint.name for endpoint in blueprint.endpoints), naming.headless, f"*.{naming.headless}")
    # The last two are for `kubectl port-forward`.
    return [*(service + suffix for service in services for suffix in suffixes), "localhost", "127.0.0.1"]
