"""A cluster's identity: its ID, its certificate authority and the version on its volumes.

They are in one Secret that is retained with the volumes, so a manifest applied again takes them back.
"""

import uuid
from datetime import UTC, datetime

from pilotage.api import meta, units
from pilotage.api.schema import Json
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube
from pilotage.operator import pki
from pilotage.operator.naming import Naming
from pilotage.operator.view import Identity, Key, Member
from pilotage.operator.writer import Writer

FORMAT = 1
_VERSION = "pilotage.dev/version"


async def find_id(kube: Kube, key: Key, known: str) -> str:
    """The ID in the resource's status, else on whatever was retained, else a new one."""
    if known:
        return known
    selector = f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name},{meta.CLUSTER_ID}"
    for kind in (kinds.CLAIM, kinds.SECRET, kinds.LEASE, kinds.CONFIG_MAP):
        for body in (await kube.list(kind, key.namespace, labelSelector=selector))[0]:
            return str(body["metadata"]["labels"][meta.CLUSTER_ID])
    return str(uuid.uuid4())


async def ensure(writer: Writer) -> Json:
    naming = writer.naming
    return await writer.find(kinds.SECRET, naming.identity_secret) or await writer.create(
        kinds.SECRET, _new(naming)
    )


def read(naming: Naming, secret: Json | None) -> Identity:
    if int(secrets.values(secret).get("format", FORMAT)) > FORMAT:
        raise Refusal(f"The Secret {naming.identity_secret} has a format that needs a newer Pilotage.")
    return Identity(naming.id, secret["metadata"].get("annotations", {}).get(_VERSION, "") if secret else "")


def authority(secret: Json) -> pki.Pair:
    values = secrets.values(secret)
    return pki.Pair(values["ca.crt"], values["ca.key"])


async def note_version(writer: Writer, identity: Identity, members: list[Member]) -> Identity:
    """A server upgrades its data as it starts, so the highest version that has run is the lowest that may."""
    reported = [member.report.version for member in members if member.report]
    highest = max([identity.version, *reported], key=units.version)
    if highest != identity.version:
        await writer.patch(
            kinds.SECRET, writer.naming.identity_secret, {"metadata": {"annotations": {_VERSION: highest}}}
        )
    return Identity(identity.id, highest)


def _new(naming: Naming) -> Json:
    pair = pki.authority(naming.id, datetime.now(UTC))
    values = {
        "format": str(FORMAT),
        "clusterID": naming.id,
        "ca.crt": pair.certificate.decode(),
        "ca.key": pair.key.decode(),
    }
    return {"metadata": naming.retained(naming.identity_secret), "data": secrets.data(values)}
