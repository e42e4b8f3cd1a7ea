"""Growing and shrinking a MySQL cluster.

To grow, `pools.provide` adds volumes and pods, and the primary makes each new member a voter once it follows.
To shrink, the primary first takes a member out of the record's voters. Then its pod goes, its volume, and its Pilot.

Invariant: a volume is deleted only after the record has stopped listing its member.
"""

from pilotage.api.reasons import Reason
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import pools
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.mysql.operator.state import State


def shrink(state: State, pool: Pool, primary: Member) -> Action | Wait | None:
    """Return the next step in removing members that are no longer voters."""
    surplus = [member for member in state.view.members.values() if member.name not in pool.members]
    size = pools.size(state.view, pool)
    if not surplus and size <= pool.replicas:
        return None
    if not primary.answered:  # On its old orders it might list a member again.
        return Wait(Reason.ORDERS_PENDING, f"Waiting for {primary.name} to carry out its orders.")
    if size > pool.replicas:
        return actions.Scale(
            f"Scaling {pool.set_name} from {size} to {pool.replicas}.", pool.name, pool.replicas
        )
    for member in surplus:
        if not member.pod and member.claim and not member.claim_deleted:
            return actions.DeleteVolume(f"Deleting the volume of {member.name}, which has left.", member.name)
        if not member.pod and member.pilot:
            return actions.RemovePilot(f"{member.name} has left.", member.name)
    return None


def voters_match_spec(state: State) -> bool:
    """Whether the voters are the spec's members, with the number of acknowledgements that fits them."""
    wanted = {member.name for member in state.wanted}
    return set(state.record.voters) == wanted and state.record.acks == len(wanted) // 2


def pending(state: State) -> Wait | None:
    """Return what a change of size still waits for, if anything."""
    if not voters_match_spec(state):
        message = (
            f"The primary is changing the voters from {len(state.record.voters)} to {len(state.wanted)}."
        )
        return Wait(Reason.CHANGING_VOTERS, message)
    if surplus := [member for member in state.view.members.values() if member not in state.wanted]:
        return Wait(
            Reason.MEMBER_LEAVING, f"Waiting for the pod and the volume of {surplus[0].name} to be deleted."
        )
    return None
