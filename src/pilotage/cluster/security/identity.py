"""A cluster's identity: its ID, its CA, the version on its volumes, and the backup that they came from.

All are in the Secret `BASE-identity`. It is retained with the volumes, so a manifest that is applied again
takes the cluster back.
"""

import uuid
from typing import Any

import msgspec

from pilotage.api import meta, restore, stored, units
from pilotage.api.backup import TEST_OF
from pilotage.api.cluster import Cluster, with_time
from pilotage.api.meta import Metadata
from pilotage.api.restore import Restore
from pilotage.api.schema import Json
from pilotage.cluster.naming import Naming
from pilotage.cluster.security import pki
from pilotage.cluster.view import Identity, Key, Member, View
from pilotage.cluster.writer import Writer
from pilotage.controller import clock
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube

FORMAT = 1
# Keys of the Secret. Clusters that share a trustSecret derive the same passwords from its seed.
SEED = "seed"
# These exist only while the CA is being replaced. See `rotation`.
NEXT_CERTIFICATE = "next-ca.crt"
NEXT_KEY = "next-ca.key"
PREVIOUS = "previous-ca.crt"
# Annotations of the Secret.
VERSION = "pilotage.dev/version"
TLS_BY_DEFAULT = "pilotage.dev/tls-by-default"
TRUST = "pilotage.dev/trust-secret"
ESTABLISHED = "pilotage.dev/established"
_RESTORE_OVER_RETAINED = (
    "spec.fromBackup is refused beside what an earlier cluster of this name has retained. "
    "Restore under another name, or take fromBackup out to take that cluster back."
)


async def find_id(kube: Kube, key: Key, known: str) -> str:
    """Return the cluster's ID: the `known` one from its status, else that on any retained object, else a new one."""
    if known:
        return known
    selector = f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name},{meta.CLUSTER_ID}"
    for kind in (kinds.CLAIM, kinds.SECRET, kinds.LEASE, kinds.CONFIG_MAP):
        for body in (await kube.list(kind, key.namespace, labelSelector=selector))[0]:
            return str(body["metadata"]["labels"][meta.CLUSTER_ID])
    return str(uuid.uuid4())


async def create(writer: Writer, cluster: Cluster) -> Json:
    """Create the identity Secret, with a new CA or that of the trustSecret.

    The restore that `fromBackup` asks for is in the same write, so the cluster is never mistaken for an empty
    one.
    """
    name = cluster.spec.trust_secret
    trust = await shared(writer, name) if name else None
    body = _new_secret(writer.naming, trust)
    wanted, retained = cluster.spec.from_backup, writer.caches.get(kinds.CLAIM, writer.naming.key)
    if wanted and retained and not wanted.or_create:
        raise Refusal(_RESTORE_OVER_RETAINED)
    if wanted and (going := [name for name, claim in retained.items() if _deleted(claim)]):
        raise Refusal(f"Waiting for the claim {min(going)} to be deleted, before the store is read.")
    if wanted and not retained:
        test = TEST_OF in cluster.metadata.labels
        asked = Restore(owner=cluster.metadata.uid, wanted=with_time(wanted), test=test)
        body["metadata"]["annotations"] |= asked.annotations
    if name:
        body["metadata"]["annotations"][TRUST] = name
    return await writer.create(kinds.SECRET, body)


def require_own_restore(view: View[Any]) -> None:
    """Raise Refusal if the spec has `fromBackup`, but the identity was retained from an earlier resource.

    Under `orCreate` that cluster is taken back, unless it has no volume left: it would then go on without its data.
    """
    wanted = view.cluster.spec.from_backup
    if not wanted or restored_for(view.identity, view.cluster.metadata):
        return
    if not wanted.or_create:
        raise Refusal(_RESTORE_OVER_RETAINED)
    running = any(kind == kinds.STATEFUL_SET for kind, _ in view.objects)
    if not running and not any(member.claim and not member.claim_deleted for member in view.members.values()):
        raise Refusal(
            "An earlier cluster of this name has left its identity, and no volume. To restore from the store, "
            "delete this cluster with deletionPolicy: Delete, and create it again."
        )


def restored_for(identity: Identity, resource: Metadata) -> bool:
    """Return whether the identity was made for this resource's own `fromBackup`.

    A resource that a tool such as Velero has brought back has a new UID, and an annotation with the old one.
    """
    owners = resource.uid, resource.annotations.get(meta.RESTORED_AS)
    return bool(identity.restore and identity.restore.owner in owners)


def read(naming: Naming, secret: Json | None) -> Identity:
    """Decode the identity Secret. Raises Refusal if it has a later format, or its restore cannot be read."""
    if int(secrets.values(secret).get("format", FORMAT)) > FORMAT:
        raise Refusal(f"The Secret {naming.identity_secret} has a format that needs a newer Pilotage.")
    annotations = secret["metadata"].get("annotations", {}) if secret else {}
    what = f"The restore on the Secret {naming.identity_secret}"
    source = (
        stored.decode(annotations[meta.RESTORE], Restore, restore.FORMAT, what)
        if meta.RESTORE in annotations
        else None
    )
    return Identity(
        naming.id,
        annotations.get(VERSION, ""),
        source,
        shared=SEED in secrets.values(secret),
        trust=annotations.get(TRUST, ""),
        tls_by_default=TLS_BY_DEFAULT in annotations,
        established=ESTABLISHED in annotations,
    )


def authority(secret: Json) -> pki.Pair:
    """Return the CA that issues the members' certificate now."""
    values = secrets.values(secret)
    return pki.Pair(values["ca.crt"], values["ca.key"])


def trusted(secret: Json) -> bytes:
    """Return the bundle of CAs to trust: the current one, and during a rotation the next or the previous."""
    values = secrets.values(secret)
    return b"\n".join(values[key] for key in ("ca.crt", NEXT_CERTIFICATE, PREVIOUS) if key in values)


async def note_version(writer: Writer, identity: Identity, members: list[Member]) -> Identity:
    """Record the highest version that any member reports, and return the identity with it.

    A server upgrades its data as it starts, so the highest version that has run is the lowest that may run.
    """
    reported = [member.report.version for member in members if member.report]
    highest = max([identity.version, *reported], key=units.version)
    if highest != identity.version:
        await writer.patch(
            kinds.SECRET, writer.naming.identity_secret, {"metadata": {"annotations": {VERSION: highest}}}
        )
    return msgspec.structs.replace(identity, version=highest)


async def note_established(writer: Writer, identity: Identity, cluster: Cluster) -> Identity:
    """Record that a cluster with a maintenance window is past its creation, and return the identity with that.

    The phase says so too, but a resource that is restored from a backup has none.
    """
    created = identity.version and cluster.status.phase not in ("", "Creating")
    if identity.established or not created or not cluster.spec.maintenance:
        return identity
    change = {"metadata": {"annotations": {ESTABLISHED: "true"}}}
    await writer.patch(kinds.SECRET, writer.naming.identity_secret, change)
    return msgspec.structs.replace(identity, established=True)


def new_authority(name: str) -> dict[str, bytes]:
    """Return a new CA, under the keys that a Secret holds it in."""
    pair = pki.authority(name, clock.now())
    return {"ca.crt": pair.certificate, "ca.key": pair.key}


async def shared(writer: Writer, name: str) -> dict[str, bytes]:
    """Return the CA and the seed of the trustSecret `name`, or raise Refusal if it is missing or unusable."""
    if not (found := await writer.kube.get(kinds.SECRET, writer.naming.key.namespace, name)):
        raise Refusal(f"The Secret {name} of spec.trustSecret does not exist: create it.")
    values = {key: secrets.values(found).get(key, b"") for key in ("ca.crt", "ca.key", SEED)}
    try:
        pki.check_authority(pki.Pair(values["ca.crt"], values["ca.key"]))
        if len(values[SEED]) < 32:
            raise ValueError("its seed must be at least 32 random bytes")
    except ValueError as error:
        raise Refusal(f"The Secret {name} of spec.trustSecret cannot be used: {error}.") from error
    return values


def _deleted(body: Json) -> bool:
    return bool(body["metadata"].get("deletionTimestamp"))


def _new_secret(naming: Naming, trust: dict[str, bytes] | None) -> Json:
    values = {"format": str(FORMAT).encode(), "clusterID": naming.id.encode()} | (
        trust or new_authority(naming.id)
    )
    metadata = naming.retained(naming.identity_secret, {TLS_BY_DEFAULT: "true"})
    return {"metadata": metadata, "data": secrets.data(values)}
