"""Volumes whose file system grows only when a new pod mounts them.

A claim has the condition FileSystemResizePending in every resize, even if the kubelet is about to grow the
mounted file system. So only one that keeps it needs a new pod.
"""

from datetime import datetime, timedelta

from pilotage.api import times
from pilotage.cluster.view import Member

PATIENCE = timedelta(minutes=5)  # A kubelet looks at a pod's volumes about once a minute.


def awaits_mount(member: Member) -> bool:
    """Return whether the member's file system has yet to grow, and its pod is from before the volume grew.

    A later pod has had its chance, so a resize that keeps failing causes one restart at most.
    """
    since = member.claim.resize_pending_since if member.claim else ""
    created = member.pod.metadata.creation_timestamp if member.pod else ""
    return bool(since and created) and created < since


def needs_new_pod(member: Member, now: datetime) -> bool:
    """Return whether the kubelet has had its time to grow the file system under the running pod."""
    if not member.claim or not awaits_mount(member):
        return False
    return now >= times.parse(member.claim.resize_pending_since) + PATIENCE


def advice(member: Member) -> str:
    """Return what will happen to a file system that has yet to grow, and what a user can do, or ""."""
    if not member.claim or not member.claim.resize_pending_since:
        return ""
    if not awaits_mount(member):
        return "Its file system has not grown, though the pod is new."
    return (
        "Its file system may grow only in a new pod. The member is restarted for that after five minutes, once it "
        f"can be spared and any maintenance window is open. To do it now, delete the pod {member.name}."
    )
