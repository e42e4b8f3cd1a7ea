"""Carrying out a step of a rotation. Each is one write to one Secret, as the view saw it."""

from datetime import datetime
from typing import Any

from pilotage.api.schema import Json
from pilotage.cluster.actions import Action, Step, UpdateOperation
from pilotage.cluster.engine import Blueprint
from pilotage.cluster.plan import operations
from pilotage.cluster.security import certificates, credentials, identity, rotation
from pilotage.cluster.security.identity import NEXT_CERTIFICATE, NEXT_KEY, PREVIOUS, SEED
from pilotage.cluster.security.rotation import Remark, RenewCertificate, Rotation
from pilotage.cluster.status import operation_status
from pilotage.cluster.status.publisher import StatusPublisher
from pilotage.cluster.view import View
from pilotage.cluster.writer import Writer
from pilotage.controller import clock
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets

Changes = dict[str, bytes | None]


async def advance(writer: Writer, publisher: StatusPublisher, body: Json, plan: Rotation, step: Step) -> None:
    operation = plan.operation
    try:
        if isinstance(step, rotation.ReadSharedTrust):
            step = plan.begin(await _news(writer, plan.view, plan.blueprint))
        elif isinstance(step, Remark | RenewCertificate):
            await _take(writer, plan.view, plan.blueprint, step, clock.now())
    except Refusal as refusal:
        assert operation
        step = operations.fail(operation, str(refusal))
    if isinstance(step, UpdateOperation) and operation:
        await operation_status.update_operation(writer.kube, writer.store, operation, step.status)
    if isinstance(step, Action):
        await publisher.event(body, "Normal", step.reason, step.message)
    elif step:
        await publisher.operations(step.message, rotations=True)


async def _take(
    writer: Writer, view: View[Any], blueprint: Blueprint, step: Remark | RenewCertificate, now: datetime
) -> None:
    """Raises Refusal if the trustSecret has nothing new to give."""
    if isinstance(step, RenewCertificate):
        return await certificates.renew(writer, view, now)
    own = view.objects[kinds.SECRET, writer.naming.identity_secret]
    trust, changes = secrets.values(own), Changes()
    notes = step.mark.annotations
    match step:
        case rotation.RenewPassword():
            changes = await _new_password(writer, view, blueprint, step.secret, own)
        case rotation.TrustNewAuthority():
            new = await _shared(writer, view) if SEED in trust else identity.new_authority(view.identity.id)
            if new["ca.crt"] == trust["ca.crt"]:
                raise Refusal(rotation.unchanged(view, "ca.crt and ca.key"))
            changes = {NEXT_CERTIFICATE: new["ca.crt"], NEXT_KEY: new["ca.key"]}
            notes |= {identity.TRUST: view.cluster.spec.trust_secret} if SEED in trust else {}
        case rotation.SwitchAuthority():
            changes = {
                "ca.crt": trust[NEXT_CERTIFICATE],
                "ca.key": trust[NEXT_KEY],
                PREVIOUS: trust["ca.crt"],
            }
            changes |= dict.fromkeys((NEXT_CERTIFICATE, NEXT_KEY))
        case rotation.DropOldAuthority():
            changes = {PREVIOUS: None}
    await _change(writer, view.objects[kinds.SECRET, step.secret], changes, notes)


async def _new_password(
    writer: Writer, view: View[Any], blueprint: Blueprint, name: str, own: Json
) -> Changes:
    credential = next(each for each in blueprint.credentials if each.secret == name)
    old, seed = secrets.values(view.objects[kinds.SECRET, name])["password"], secrets.values(own).get(SEED)
    wanted = seed and (await _shared(writer, view))[SEED]
    password = credentials.generated(wanted, credential.username)
    if password == old:
        raise Refusal(rotation.unchanged(view, SEED))
    if wanted != seed:  # For users that are added later.
        await _change(writer, own, {SEED: wanted}, {})
    uri = credentials.uri(writer.naming, blueprint, credential, password.decode())
    return {
        "password": password,
        "uri": uri.encode(),
        secrets.PREVIOUS_PASSWORD: old if credential.internal else None,
    }


async def _shared(writer: Writer, view: View[Any]) -> dict[str, bytes]:
    if not (name := view.cluster.spec.trust_secret):
        raise Refusal(
            "It was made with a trustSecret, from which it takes what is new: name one in its spec."
        )
    return await identity.shared(writer, name)


async def _news(writer: Writer, view: View[Any], blueprint: Blueprint) -> list[str]:
    """The Secrets that do not hold what follows from the trustSecret."""
    shared = await _shared(writer, view)
    wanted = [(writer.naming.identity_secret, "ca.crt", shared["ca.crt"])] + [
        (each.secret, "password", credentials.generated(shared[SEED], each.username))
        for each in blueprint.credentials
    ]
    return [
        name
        for name, key, value in wanted
        if secrets.values(view.objects.get((kinds.SECRET, name))).get(key) != value
    ]


async def _change(writer: Writer, secret: Json, changes: Changes, annotations: dict[str, str]) -> None:
    data = dict.fromkeys(changes) | secrets.data({key: value for key, value in changes.items() if value})
    metadata = {"resourceVersion": secret["metadata"]["resourceVersion"], "annotations": annotations}
    await writer.patch(kinds.SECRET, secret["metadata"]["name"], {"metadata": metadata, "data": data})
