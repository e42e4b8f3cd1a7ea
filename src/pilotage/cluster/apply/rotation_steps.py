"""Applying the step that `security.rotation` has planned. A Secret is written only if it is as the view saw it."""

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

Changes = dict[str, bytes | None]  # To the values of a Secret. None removes a key.


async def apply(writer: Writer, publisher: StatusPublisher, body: Json, plan: Rotation, step: Step) -> None:
    """Make a step's write, update the rotation's DatabaseOperation, and record an Event on the cluster."""
    operation = plan.operation
    try:
        if isinstance(step, rotation.ReadSharedTrust):
            step = plan.begin(await _outdated_secrets(writer, plan.view, plan.blueprint))
        elif isinstance(step, Remark | RenewCertificate):
            await _write_step(writer, plan.view, plan.blueprint, step, clock.now())
    except Refusal as refusal:
        assert operation
        step = operations.fail(operation, str(refusal))
    if isinstance(step, UpdateOperation) and operation:
        await operation_status.update(writer.kube, writer.caches, operation, step.status)
    if isinstance(step, Action):
        await publisher.event(body, "Normal", step.reason, step.message)
    elif step:
        await publisher.waiting_operations(step.message, rotations=True)


async def _write_step(
    writer: Writer, view: View[Any], blueprint: Blueprint, step: Remark | RenewCertificate, now: datetime
) -> None:
    """Change the Secret that a step names. Raises Refusal if the trustSecret has nothing new to give."""
    if isinstance(step, RenewCertificate):
        return await certificates.renew(writer, view, now)
    identity_secret = view.objects[kinds.SECRET, writer.naming.identity_secret]
    trust = secrets.values(identity_secret)
    changes: Changes = {}
    annotations = dict(step.mark.annotations)
    match step:
        case rotation.RenewPassword():
            changes = await _new_password(writer, view, blueprint, step.secret, identity_secret)
        case rotation.TrustNewAuthority():
            new = (
                await _read_trust_secret(writer, view)
                if SEED in trust
                else identity.new_authority(view.identity.id)
            )
            if new["ca.crt"] == trust["ca.crt"]:
                raise Refusal(rotation.nothing_new_message(view, "ca.crt and ca.key"))
            changes = {NEXT_CERTIFICATE: new["ca.crt"], NEXT_KEY: new["ca.key"]}
            if SEED in trust:
                annotations[identity.TRUST] = view.cluster.spec.trust_secret
        case rotation.SwitchAuthority():
            changes = {
                "ca.crt": trust[NEXT_CERTIFICATE],
                "ca.key": trust[NEXT_KEY],
                PREVIOUS: trust["ca.crt"],
            }
            changes |= dict.fromkeys((NEXT_CERTIFICATE, NEXT_KEY))
        case rotation.DropOldAuthority():
            changes = {PREVIOUS: None}
    await _patch_secret(writer, view.objects[kinds.SECRET, step.secret], changes, annotations)


async def _new_password(
    writer: Writer, view: View[Any], blueprint: Blueprint, name: str, identity_secret: Json
) -> Changes:
    """Return the changes that give the Secret `name` a new password. A new shared seed is stored first."""
    credential = next(credential for credential in blueprint.credentials if credential.secret == name)
    old = secrets.values(view.objects[kinds.SECRET, name])["password"]
    seed = secrets.values(identity_secret).get(SEED)
    new_seed = (await _read_trust_secret(writer, view))[SEED] if seed else seed
    password = credentials.generated(new_seed, credential.username)
    if password == old:
        raise Refusal(rotation.nothing_new_message(view, SEED))
    if new_seed != seed:  # For users that are added later.
        await _patch_secret(writer, identity_secret, {SEED: new_seed}, {})
    uri = credentials.uri(writer.naming, blueprint, credential, password.decode())
    return {
        "password": password,
        "uri": uri.encode(),
        secrets.PREVIOUS_PASSWORD: old if credential.internal else None,
    }


async def _read_trust_secret(writer: Writer, view: View[Any]) -> dict[str, bytes]:
    if not (name := view.cluster.spec.trust_secret):
        raise Refusal(
            "The cluster was made with a trustSecret, and takes new credentials from there: set spec.trustSecret."
        )
    return await identity.shared(writer, name)


async def _outdated_secrets(writer: Writer, view: View[Any], blueprint: Blueprint) -> list[str]:
    """Return the names of the Secrets whose CA or password differs from what the trustSecret now gives."""
    shared = await _read_trust_secret(writer, view)
    wanted = [(writer.naming.identity_secret, "ca.crt", shared["ca.crt"])] + [
        (credential.secret, "password", credentials.generated(shared[SEED], credential.username))
        for credential in blueprint.credentials
    ]
    return [
        name
        for name, key, value in wanted
        if secrets.values(view.objects.get((kinds.SECRET, name))).get(key) != value
    ]


async def _patch_secret(writer: Writer, secret: Json, changes: Changes, annotations: dict[str, str]) -> None:
    data = dict.fromkeys(changes) | secrets.data({key: value for key, value in changes.items() if value})
    metadata = {"resourceVersion": secret["metadata"]["resourceVersion"], "annotations": annotations}
    await writer.patch(kinds.SECRET, secret["metadata"]["name"], {"metadata": metadata, "data": data})
