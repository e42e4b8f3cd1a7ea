"""What a closed maintenance window keeps out of the pod templates. `rollout.py` holds the restarts themselves.

A pod that is deleted or evicted comes back from its StatefulSet's template, whatever the time. So a change that
waits must stay out of the template too.

Invariant: while the window is closed, no template gets a version that the data has not run.

Example: at noon, a user raises the version and the memory limit of a cluster whose window opens at night.

1. The template stays as it is, so an evicted member comes back unchanged.
2. A member runs out of memory, and cannot start. The template gets the new limit, with the old image.
3. At night, the template gets the new image, and the members restart in turn.
"""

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


def without_upgrade(view: View[Any], set_name: str, server: Server) -> Server:
    """Return a pool's server with the image that it has now, if an upgrade waits. A new pool takes another's.

    A stopped cluster keeps its image in an open window too, since it may be started after the window has closed.
    """
    sets = _stateful_sets(view)
    stopped = view.window and view.cluster.spec.stopped and view.identity.version and _asks_for_upgrade(view)
    if not (upgrade_waits(view) or stopped) or not sets:
        return server
    image = workload.template_image(sets.get(set_name) or sets[min(sets)], server.container)
    if view.window_closed and _is_stock(server, image) and _no_pod_ran_the_template(view, server, image):
        image = _data_image(view, server)  # The last window may have closed before the first restart.
    return replace(server, image=image)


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


def _no_pod_ran_the_template(view: View[Any], server: Server, image: str) -> bool:
    """Return whether every member serves from an earlier template, so that none can be upgrading its data.

    Once the spec no longer asks for the template's `image`, a member that cannot pull it counts too, so that
    correcting a mistyped version repairs that member.
    """
    revisions = {workload.template_revision(body) for body in _stateful_sets(view).values()}
    return all(
        (member.ready and member.revision not in revisions)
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
