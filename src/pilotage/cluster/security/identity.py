"""A cluster's identity: its ID, its certificate authority, the version on its volumes, and the backup they came from.

They are in one Secret that is retained with the volumes, so a manifest applied again takes them back.
"""

import uuid

import msgspec

from pilotage.api import meta, restore, stored, units
from pilotage.api.cluster import Cluster, timed
from pilotage.api.restore import Restore
from pilotage.api.schema import Json
from pilotage.cluster.naming import Naming
from pilotage.cluster.security import pki
from pilotage.cluster.view import Identity, Key, Member
from pilotage.cluster.writer import Writer
from pilotage.controller import clock
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube

FORMAT = 1
SEED = "seed"  # From which passwords follow, where several clusters must have the same.
NEXT_CERTIFICATE, NEXT_KEY, PREVIOUS = (
    "next-ca.crt",
    "next-ca.key",
    "previous-ca.crt",
)  # While the CA is replaced.
_VERSION = "pilotage.dev/version"
_TLS_BY_DEFAULT = "pilotage.dev/tls-by-default"
TRUST = "pilotage.dev/trust-secret"
_RETAINED = (
    "spec.fromBackup is refused beside what an earlier cluster of this name has retained. "
    "Restore under another name, or take fromBackup out to take that cluster back."
)


async def find_id(kube: Kube, key: Key, known: str) -> str:
    """The ID in the resource's status, else on whatever was retained, else a new one."""
    if known:
        return known
    selector = f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name},{meta.CLUSTER_ID}"
    for kind in (kinds.CLAIM, kinds.SECRET, kinds.LEASE, kinds.CONFIG_MAP):
        for body in (await kube.list(kind, key.namespace, labelSelector=selector))[0]:
            return str(body["metadata"]["labels"][meta.CLUSTER_ID])
    return str(uuid.uuid4())


async def create(writer: Writer, cluster: Cluster) -> Json:
    """With what is to be restored, so that there is no moment at which the cluster passes for an empty one."""
    trust = await shared(writer, name) if (name := cluster.spec.trust_secret) else None
    body, wanted = _new(writer.naming, trust), cluster.spec.from_backup
    if wanted:
        if writer.store.get(kinds.CLAIM, writer.naming.key):
            raise Refusal(_RETAINED)
        body["metadata"]["annotations"] |= Restore(
            owner=cluster.metadata.uid, wanted=timed(wanted)
        ).annotations
    if name:
        body["metadata"]["annotations"][TRUST] = name
    return await writer.create(kinds.SECRET, body)


def require_own_restore(cluster: Cluster, identity: Identity) -> None:
    if cluster.spec.from_backup and (not identity.restore or identity.restore.owner != cluster.metadata.uid):
        raise Refusal(_RETAINED)


def read(naming: Naming, secret: Json | None) -> Identity:
    if int(secrets.values(secret).get("format", FORMAT)) > FORMAT:
        raise Refusal(f"The Secret {naming.identity_secret} has a format that needs a newer Pilotage.")
    notes = secret["metadata"].get("annotations", {}) if secret else {}
    what = f"The restore on the Secret {naming.identity_secret}"
    source = (
        stored.decode(notes[meta.RESTORE], Restore, restore.FORMAT, what) if meta.RESTORE in notes else None
    )
    return Identity(
        naming.id,
        notes.get(_VERSION, ""),
        source,
        shared=SEED in secrets.values(secret),
        trust=notes.get(TRUST, ""),
        tls_by_default=_TLS_BY_DEFAULT in notes,
    )


def authority(secret: Json) -> pki.Pair:
    values = secrets.values(secret)
    return pki.Pair(values["ca.crt"], values["ca.key"])


def trusted(secret: Json) -> bytes:
    values = secrets.values(secret)
    return b"\n".join(values[key] for key in ("ca.crt", NEXT_CERTIFICATE, PREVIOUS) if key in values)


async def note_version(writer: Writer, identity: Identity, members: list[Member]) -> Identity:
    """A server upgrades its data as it starts, so the highest version that has run is the lowest that may."""
    reported = [member.report.version for member in members if member.report]
    highest = max([identity.version, *reported], key=units.version)
    if highest != identity.version:
        await writer.patch(
            kinds.SECRET, writer.naming.identity_secret, {"metadata": {"annotations": {_VERSION: highest}}}
        )
    return msgspec.structs.replace(identity, version=highest)


def new_authority(name: str) -> dict[str, bytes]:
    pair = pki.authority(name, clock.now())
    return {"ca.crt": pair.certificate, "ca.key": pair.key}


async def shared(writer: Writer, name: str) -> dict[str, bytes]:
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


def _new(naming: Naming, trust: dict[str, bytes] | None) -> Json:
    values = {"format": str(FORMAT).encode(), "clusterID": naming.id.encode()} | (
        trust or new_authority(naming.id)
    )
    metadata = naming.retained(naming.identity_secret, {_TLS_BY_DEFAULT: "true"})
    return {"metadata": metadata, "data": secrets.data(values)}
