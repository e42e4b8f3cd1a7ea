"""The rolling restart: bringing members to a new pod spec or new settings, one at a time.

A member restarts for one of four causes: a new pod spec (image, port, resources, podTemplate or a backup claim), a
restart operation, a setting that SET GLOBAL cannot change, or a pilot too old for `replicaOf`. Beyond the rollout,
a pod is deleted only to free its volume, for `pilotage replace` or a shrink.

Invariant: a member that works is restarted or reconfigured only while every other member is well.
"""

from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import as_json
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan.operations import pod_restart_cause
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.mysql import names
from pilotage.engines.mysql.operator import (
    link,
    resources,
    scaling,
    switchover,
)
from pilotage.engines.mysql.operator.state import State, orders, report


def update_broken_member(state: State, pool: Pool, operation: DatabaseOperation | None) -> Action | None:
    """Give a member that does not run its new settings or pod, whatever the health of the others.

    So reverting a bad edit always heals the cluster.
    """
    members = sorted(map(state.view.member, pool.members), key=lambda member: member == state.primary)
    for member in members:
        idle = member.report and (member.report.failing or not report(member).has_data)
        if idle and (order := _configure(state, member)):
            return order
        cause = _restart_cause(state, pool, operation, member)
        if not cause or not member.broken or member.leaving or member.claim_deleted:
            continue
        # With only a sidecar broken, the server works, and is protected like any other.
        if not _works(member) or all(map(_works, members)):
            return actions.RestartMember(f"Restarting {member.name}, which cannot run, {cause}.", member.name)
    return None


def _works(member: Member) -> bool:
    """Whether the member's mysqld runs and is healthy, whatever its sidecars do."""
    running = member.pod is not None and member.pod.runs(names.CONTAINER) and not member.leaving
    return running and member.report is not None and member.report.healthy


def update_next_member(
    state: State, pool: Pool, primary: Member, operation: DatabaseOperation | None
) -> Action | Wait | None:
    """Reconfigure or restart the next member that is behind, if all the others are well.

    Replicas go first, from the highest ordinal. So the primary moves once, to a member that is up to date.
    """
    behind = [
        member
        for member in reversed(state.wanted)
        if _configure(state, member) or _restart_cause(state, pool, operation, member)
    ]
    member = min(behind, key=lambda candidate: (candidate == primary, state.well(candidate)), default=None)
    if not member or member.leaving or member.claim_deleted or not scaling.voters_match_spec(state):
        return None
    if not all(state.well(other) for other in state.wanted if other != member):
        return None
    if order := _configure(state, member):
        return order
    if not member.answered or report(member).pending:
        return None
    cause = _restart_cause(state, pool, operation, member)
    if member == primary and len(state.wanted) > 1:
        return switchover.hand_over(state, primary, "roll", f"to restart it {cause}")
    return actions.RestartMember(f"Restarting {member.name} {cause}.", member.name)


def _configure(state: State, member: Member) -> Action | None:
    """Return the order that gives a member the spec's settings, or None if it has them.

    Each member has its own settings, so that bad ones reach one member and stop there.
    """
    wanted = resources.wanted_settings(state.view)
    if not member.pilot or orders(member).settings == wanted:
        return None
    changes = {"settings": as_json(wanted) or None}
    return actions.Order(f"Giving {member.name} the new settings.", member.name, changes, "Configure")


def _restart_cause(state: State, pool: Pool, operation: DatabaseOperation | None, member: Member) -> str:
    """Return why a member needs a restart, as the end of a sentence, or an empty string."""
    if member.pod and link.needs_newer_pilot(state.view, member):
        return "for a pilot that can verify and filter the source"
    static = report(member).needs_restart if member.answered else ()
    return pod_restart_cause(pool, operation, member) or (f"for {', '.join(static)}" if static else "")
