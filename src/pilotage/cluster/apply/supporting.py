"""Keeping a cluster's supporting objects up to date, in every reconciliation. None of this disturbs a member."""

from typing import Any

from pilotage.api import meta
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.apply import execute
from pilotage.cluster.engine import Assessment, Blueprint, Engine
from pilotage.cluster.plan import growth, pools
from pilotage.cluster.resources import objects, workload
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.security import certificates, credentials, identity
from pilotage.cluster.view import View
from pilotage.cluster.writer import Clash, Writer
from pilotage.controller import clock
from pilotage.controller.result import Wait
from pilotage.controller.runner import is_transient
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError


async def ensure_prerequisites(
    writer: Writer, platform: Platform, view: View[Any], blueprint: Blueprint, identity_secret: Json
) -> list[Wait]:
    """Write what a pod needs before it starts: records, Secrets, ConfigMap, Services and ServiceAccount.

    Returns the problems that hold up nothing else, such as a Service whose name is taken or that is refused.
    """
    naming, spec = writer.naming, view.cluster.spec
    for kind, body in blueprint.records:
        metadata = naming.retained(body["metadata"]["name"], body["metadata"].get("annotations"))
        await writer.create(kind, body | {"metadata": metadata})
    trusted, waits = await certificates.ensure(
        writer, blueprint, spec.tls, identity_secret, clock.now(), platform.domain
    )
    waits += await credentials.ensure_users(
        writer, blueprint, trusted, secrets.values(identity_secret).get(identity.SEED)
    )
    await writer.ensure(kinds.CONFIG_MAP, objects.config_map(naming, blueprint.files, trusted))
    port, server_first = blueprint.port, blueprint.server_first
    services = [
        objects.service(
            naming, endpoint, port, server_first, view.objects.get((kinds.SERVICE, endpoint.name))
        )
        for endpoint in blueprint.endpoints
    ]
    for service in (objects.headless_service(naming, port, server_first), *services):
        try:
            await writer.ensure(kinds.SERVICE, service)
        except Clash as clash:
            waits.append(Wait(Reason.NAME_CLASH, str(clash)))
        except ApiError as error:
            if error.code not in (400, 403, 422) or is_transient(error):
                raise
            waits.append(_service_refused(view, service["metadata"]["name"], error))
    await writer.ensure(kinds.SERVICE_ACCOUNT, objects.service_account(naming, spec.service_account))
    return waits


def _service_refused(view: View[Any], name: str, error: ApiError) -> Wait:
    message = f"Kubernetes refuses the Service {name}: {str(error).rstrip('.')}."
    fixed_fields = ("loadBalancerClass", "clusterIPs", "ipFamilies")
    if (kinds.SERVICE, name) in view.objects and any(f"spec.{field}" in str(error) for field in fixed_fields):
        message += (
            f" If it cannot change, `kubectl delete service {name}` has it made anew, with a new address."
        )
    return Wait(Reason.SERVICE_REFUSED, message)


async def ensure_members(
    writer: Writer,
    platform: Platform,
    engine: Engine[Any],
    view: View[Any],
    blueprint: Blueprint,
    growth_failure: growth.Failure | None = None,
) -> None:
    """Write the pilots' RBAC and orders, and undo edits to StatefulSets that are on the current revision.

    A new revision or size is left to the engine's actions.
    """
    naming = writer.naming
    names = sorted(
        {name for pool in blueprint.pools for name in pool.members}
        | {member.name for member in view.members.values() if member.pod}
    )
    needed = [naming.tls_secret, *(credential.secret for credential in blueprint.credentials)]
    # Only what is ours: a name that clashes must not hand a foreign object to the pilots.
    ours = [name for name in needed if (kinds.SECRET, name) in view.objects] + [*blueprint.readable]
    shared = [key for key in blueprint.shared if key in view.objects]
    await writer.ensure(kinds.ROLE, objects.role(naming, names, ours, shared))
    await writer.ensure(kinds.ROLE_BINDING, objects.role_binding(naming, naming.base))
    volumes = growth.orders(view, blueprint.pools, growth_failure)
    for member in map(view.member, names):
        if member.pilot:
            await execute.ensure_orders(
                writer, view, member, engine.orders(view, member), volumes.get(member.name)
            )
    for pool in blueprint.pools:
        found = pools.stateful_set(view, pool)
        if found and workload.template_revision(found) == workload.revision(pool):
            body = workload.stateful_set(naming, platform, pool, pools.size(view, pool), found)
            await writer.ensure(kinds.STATEFUL_SET, body)
        elif found and not found["metadata"].get("ownerReferences"):
            await writer.adopt(kinds.STATEFUL_SET, pool.set_name)


async def sync_roles_and_budget(writer: Writer, view: View[Any], assessment: Assessment) -> None:
    """Write the pods' role labels and the PodDisruptionBudget, which matter even while the spec is invalid."""
    for member in view.members.values():
        role = assessment.roles.get(member.name)
        if member.pod and not member.leaving and member.pod.metadata.labels.get(meta.ROLE) != role:
            metadata = {"uid": member.pod.metadata.uid, "labels": {meta.ROLE: role}}
            await writer.patch(kinds.POD, member.name, {"metadata": metadata})
    await sync_budget(writer, assessment)


async def sync_budget(writer: Writer, assessment: Assessment) -> None:
    """Write the PodDisruptionBudget. Even a paused cluster's is kept current, or it could block every drain."""
    can_spare = assessment.well if assessment.can_spare is None else assessment.can_spare
    await writer.ensure(kinds.BUDGET, objects.budget(writer.naming, can_spare))
