"""Founds a ring on a backup, in one of two ways.

Into the same shape, each member fetches one node's files, and enters with that node's tokens. It owns the same
ranges, so nothing need be streamed. But that holds only for the whole ring: until the last node is in, the others
answer for ranges of which they have nothing.

Into any other shape, an empty ring forms as a new one does, and the backup's rows are then streamed into it.

Invariant: no server starts before every member's volume is prepared, and none takes clients from the network
before all are in the ring and `restore_steps` has no step left.

Example: the backup has two nodes in rack a and one in rack b. The pools are x with one member and y with two.

1. The racks are matched by their shape: x-0 gets the share of b-0, and y-0 and y-1 those of a-0 and a-1.
2. All three fetch their files.
3. x-0 founds the ring, and the others join one at a time, with their ports for clients closed.
4. x-0 opens its port on loopback, replaces the default login, and restores the roles.
5. Once the indexes are built, x-0 restarts. The rest then open their ports.
"""

from pilotage.api.reasons import Reason
from pilotage.backup.controller.policy import HOW_TO_START_OVER
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import (
    accounts,
    gates,
    replication,
    restore_source,
    restore_steps,
    scale_up,
    tasks,
)
from pilotage.engines.cassandra.operator.restore_source import describe_shape
from pilotage.engines.cassandra.operator.state import Ring, orders
from pilotage.engines.cassandra.orders import Restoring


def advance(ring: Ring) -> Record | Wait | None:
    """Return the next step of the restore. Call it only while the record holds no task."""
    if wait := _files_missing(ring):
        return wait
    if not ring.nodes:
        founder = restore_source.first_member(ring) if restore_source.is_streamed(ring) else ""
        return scale_up.first_node(ring, founder)
    if not ring.record.restore_step and (step := _form_ring(ring)):
        return step
    return gates.down_or_stale(ring) or accounts.waiting(ring) or restore_steps.advance(ring)


def _form_ring(ring: Ring) -> Record | Wait | None:
    """Let the next member join. An empty ring first needs its logins, and replicas of them."""
    if adopted := scale_up.adopt(ring):
        return adopted
    if restore_source.is_streamed(ring) and (
        step := gates.node_down(ring)
        or accounts.waiting(ring)
        or tasks.assign_owed(ring, cleanups=False)
        or replication.adjust_system_keyspaces(ring)
    ):
        return step
    for name, place in ring.wanted.items():
        if name not in ring.nodes:
            return gates.task_blocked(ring) or scale_up.assign_entry(ring, "Join", name, place)
    return None


def is_done(ring: Ring) -> bool:
    """Say whether every member is in the ring and up, the logins are set, and no step is left."""
    return bool(ring.record.accounts) and not ring.record.task and not advance(ring)


def orders_for(ring: Ring, name: str) -> Restoring | None:
    """Return the `restoring` field of a member's orders."""
    if not (restore := ring.view.restore):
        return None
    shares = restore_source.shares(ring)
    given = orders(ring.view.member(name)).restoring
    entering = ring.record.task and ring.record.task.member == name
    if entering and given and given.share not in ("", shares.get(name)):
        return given  # The pools have changed. It must not enter on files that the other nodes do not expect.
    return Restoring(
        restore=restore,
        share=shares.get(name, ""),
        last=shares.keys() <= {name, *ring.nodes},
        step=restore_steps.order_for(ring, name),
    )


def keeps_port_closed(ring: Ring, name: str) -> bool:
    """Say whether a restore keeps a member's port for clients closed.

    The first member's opens, since its pilot needs CQL. With restored files, that waits until the ring is whole.
    """
    if not ring.view.restore:
        return False
    if not (shares := restore_source.shares(ring)) or name != restore_source.first_member(ring):
        return True
    return not restore_source.is_streamed(ring) and not shares.keys() <= ring.nodes.keys()


def _files_missing(ring: Ring) -> Wait | None:
    """Say why not every member's volume is prepared yet."""
    if not (sources := restore_source.summaries(ring)):
        return Wait(Reason.CHOOSING, "Looking for the backup.")
    shares = restore_source.shares(ring)
    if not shares and not restore_source.is_described(ring):
        return Wait(
            Reason.RESTORE_FAILED,
            f"The backup's nodes are {describe_shape(sources)}, and the pools have {describe_shape(ring.wanted)}. "
            "An earlier release took it, without the schema as CQL, so give the pools the backup's shape; "
            "racks may have other names.",
        )
    if ring.lost:
        return Wait(
            Reason.RESTORE_FAILED,
            f"{ring.lost[0]} lost its volume before the restore was done. {HOW_TO_START_OVER}",
        )
    for name in sorted({*shares, *ring.nodes} or ring.view.members):
        volume = ring.report(name).volume
        if not volume.id:
            return pools.why_unhealthy(ring.view.member(name))
        if volume.place and volume.share != shares.get(name):
            return Wait(
                Reason.RESTORE_FAILED, f"{name} has started, and the pools have changed since: set them back."
            )
        if shares and volume.share != shares[name]:
            return Wait(Reason.FETCHING, f"Waiting for {name} to prepare its volume.")
    return None
