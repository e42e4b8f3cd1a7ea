"""What a closed maintenance window keeps out of the pod templates. `rollout.py` holds the restarts themselves.

A pod that is deleted or evicted comes back from its StatefulSet's template, whatever the time. So a change that
waits must stay out of the template too.

Invariant: while the window is closed, no template gets a version that the data has not run.

Example: at noon, a user raises the version and the memory limit of a cluster whose window opens at night.

1. The template stays as it is, so an evicted member comes back unchanged.
2. A member runs out of memory, and cannot start. The template gets the new limit, with the old image.
3. At night, the template gets the new image, and the members restart in turn.
"""

import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from pilotage.api import meta, units
from pilotage.api.schema import Json
from pilotage.cluster.actions import ClearApplyNow
from pilotage.cluster.engine import Pool, Server
from pilotage.cluster.observe import window
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Member, View
from pilotage.kube import kinds


def upgrade_waits(view: View[Any]) -> bool:
    """Return whether the window is closed, and the spec asks for a version that no member has run."""
    return view.window_closed and _asks_for_upgrade(view)


def without_upgrade(view: View[Any], set_name: str, server: Server, listed: Collection[str] = ()) -> Server:
    """Return a pool's server with the image that it has now, if an upgrade waits. A new pool takes another's.

    A stopped cluster keeps its image in an open window too, since it may be started after the window has closed.
    `listed` names the StatefulSets of the spec's pools. A new pool prefers those, since a removed one is not upgraded.
    """
    sets = _stateful_sets(view)
    stopped = view.window and view.cluster.spec.stopped and view.identity.version and _asks_for_upgrade(view)
    if not (upgrade_waits(view) or stopped):
        return server
    if not sets:  # They were deleted, or a restore of the namespace has yet to create them.
        return replace(server, image=_image_without_sets(view, server))
    source = set_name if set_name in sets else min(sets.keys() & listed or sets)
    image = workload.template_image(sets[source], server.container)
    if source != set_name and _is_stock(server, image) and _has_run(view, _release(image)):
        image = _data_image(view, server)
    if view.window_closed and _is_stock(server, image) and _no_pod_ran_the_template(view, server, image):
        image = _data_image(view, server)  # The last window may have closed before the first restart.
    return replace(server, image=image)


def _image_without_sets(view: View[Any], server: Server) -> str:
    """Return the image that the data has run. Where that is a user's own, only a pod can tell."""
    if _is_stock(server, server.image):
        return _data_image(view, server)
    images = (
        member.pod.metadata.annotations.get(meta.IMAGE, container.image)
        for member in view.members.values()
        if member.pod
        for container in member.pod.spec.containers
        if container.name == server.container
    )
    return next(images, server.image)


def template_waits(view: View[Any], pool: Pool) -> bool:
    """Return whether the pool's StatefulSet keeps its pod template until the window opens.

    It does not if a member cannot run, since the edit may be the repair. Nor if the edit only goes back to
    what a pod has, or to the version of the data.
    """
    found = _stateful_sets(view).get(pool.set_name)
    if not view.window_closed or not found:
        return False
    server, revision = pool.server, workload.revision(pool)
    if workload.template_revision(found) == revision:
        return False
    image = workload.template_image(found, server.container)
    if _is_stock(server, image) and image != server.image == _data_image(view, server):
        return False
    return not any(member.stuck or member.revision == revision for member in map(view.member, pool.members))


def next_revision(view: View[Any], pool: Pool) -> str:
    """Return the revision that a member of the pool gets if it is restarted."""
    if template_waits(view, pool):
        return workload.template_revision(_stateful_sets(view)[pool.set_name])
    return workload.revision(pool)


def restart_waits(view: View[Any], member: Member) -> bool:
    """Return whether the window is closed, and the member's pod is older than its StatefulSet's template."""
    found = _stateful_sets(view).get(member.name.rpartition("-")[0])
    return bool(view.window_closed and found and member.revision != workload.template_revision(found))


def keeps_version(view: View[Any], pool: Pool) -> bool:
    """Return whether no member of the pool runs a later version than the data's, or would in a new pod."""
    server, members = pool.server, [view.member(name) for name in pool.members]
    if _is_stock(server, server.image) and _has_run(view, _release(server.image)):
        return all(_is_not_upgrading(view, member, server) for member in members)
    revision = next_revision(view, pool)  # Only a server can say which version a user's image holds.
    return all(member.revision == revision and member.report and member.report.version for member in members)


def clear_request(view: View[Any]) -> ClearApplyNow | None:
    """Return the action that ends a request to apply the spec now. Call it once the cluster has converged."""
    if view.window and window.asked_now(view.cluster):
        return ClearApplyNow(f"The changes that {meta.APPLY_NOW} asked for are applied. Later ones wait.")
    return None


def _asks_for_upgrade(view: View[Any]) -> bool:
    return units.version(view.cluster.spec.version) > units.version(view.identity.version)


def _stateful_sets(view: View[Any]) -> dict[str, Json]:
    return {name: body for (kind, name), body in view.objects.items() if kind == kinds.STATEFUL_SET}


def _is_stock(server: Server, image: str) -> bool:
    return image.startswith(f"{server.repository}:")


def _data_image(view: View[Any], server: Server) -> str:
    """Return the stock image of the highest version that has run."""
    return f"{server.repository}:{view.identity.version}"


def _release(image: str) -> str:
    """Return the patch release that an image's tag names, or "" if it names none."""
    found = re.search(r":(\d+\.\d+\.\d+)$", image)
    return found[1] if found else ""


def _has_run(view: View[Any], version: str) -> bool:
    """Return whether the version is known, and no later than the highest that has run."""
    return bool(version) and units.version(version) <= units.version(view.identity.version)


def _is_not_upgrading(view: View[Any], member: Member, server: Server) -> bool:
    """Return whether the member's pod, or else its last report, has a version that the data has run.

    A member that is being restarted does not count, since its StatefulSet may be making the new pod just now.
    """
    pod = member.pod
    if pod and not (member.leaving and (not member.node or member.node.ready)):
        own = (container for container in pod.spec.containers if container.name == server.container)
        return any(_has_run(view, _release(container.image)) for container in own)
    found = _stateful_sets(view).get(member.name.rpartition("-")[0])
    if found and meta.ordinal(member.name) < found["spec"]["replicas"]:
        return False
    return not member.has_volume or bool(member.pilot and _has_run(view, member.pilot.status.version))


def _no_pod_ran_the_template(view: View[Any], server: Server, image: str) -> bool:
    """Return whether every member serves from an earlier template or has an earlier version, so none is upgrading.

    Once the spec no longer asks for the template's `image`, a member that cannot pull it counts too, so that
    correcting a mistyped version repairs that member.
    """
    revisions = {workload.template_revision(body) for body in _stateful_sets(view).values()}
    later = bool(_release(image)) and not _has_run(view, _release(image))
    return all(
        (member.ready and member.revision not in revisions)
        or (later and _is_not_upgrading(view, member, server))
        or (image != server.image and _cannot_pull(member, server))
        for member in view.members.values()
    )


def _cannot_pull(member: Member, server: Server) -> bool:
    """Return whether the member's pod fails to pull an image, and has never started its server."""
    pod = member.pod
    if not pod or member.report or not pod.trouble or "ImagePull" not in pod.trouble.reason:
        return False
    own = (status for status in pod.containers if status.name == server.container)
    return all(status.state.waiting and not status.restart_count for status in own)
