"""A MySQL pilot's next step, as a pure function of what it knows. Start reading here.

The members must replace a failed primary among themselves, while any of them may crash or be cut off. They
share one record in a Lease, which changes only by compare-and-swap, and send each other signals. Each pilot
observes, calls `decide`, publishes its signal, takes the step, and starts over.

Invariant: a transaction that a client saw committed is held by the primary and by `acks` other voters, and
every later primary holds it. Clocks decide when to act, never what is safe.

A member leads only in the run of mysqld that the record names. Any other run is first fenced, which means
that it can take no more writes, and then votes or follows.

Example: a is the primary of a, b and c in epoch 7, and its mysqld crashes.

  a     Write              opens epoch 8, with no primary
  b, c  Detach             stop receiving; their signals are now ballots
  b     Gate, Write        holds the most, so it gates clients and names itself   (electing)
  b     Promote, Mark      commits the marker of epoch 8, which waits for an ack  (leading)
  c     Attach             replicates from b, and acknowledges the marker         (following)
  b     Admit              lets clients in                                        (leading)
  a     Rewind, Start      drops what nobody acknowledged, and then follows b     (starting)

`handover` covers switchovers, `routing` the write Service, `voters` scaling, `rebuilding` a lost record, and
`rollback` a volume that is restored from a snapshot.
"""

from msgspec import Struct
from msgspec.structs import replace

from pilotage.engines.mysql.protocol import (
    electing,
    following,
    handover,
    leading,
    rebuilding,
    rollback,
    routing,
    starting,
    steps,
)
from pilotage.engines.mysql.protocol.facts import SIGNAL_FORMAT, Facts, Lead, Server, Signal
from pilotage.engines.mysql.protocol.state import ProtocolState, Term, remember_facts, remember_step, stalled
from pilotage.engines.mysql.record import Record

UNRESPONSIVE_TIMEOUTS = 5  # Before a silent mysqld is killed, unless it keeps another member from leading.
LINGER = 1.0  # Seconds that a leaving follower stays, in case the primary is leaving too.
MAX_LINGER = 30.0


class Decision(Struct, frozen=True):
    """What a pilot should remember, tell its peers, do, ask of the write Service, and watch."""

    state: ProtocolState  # The state to pass to the next call of `decide`.
    signal: Signal
    step: steps.Step
    route: routing.Route | None = None
    watch: routing.Watch | None = None


def decide(state: ProtocolState, facts: Facts) -> Decision:
    """Return the next decision. A Lease that is lost or out of date is corrected before anything else."""
    state = remember_facts(state, facts)
    record, server = facts.record, facts.server
    if facts.leading and record and server and not facts.process.mute:
        state = replace(state, term=handover.advance(state.term, facts, record, server))
    signal = _signal(state.term, facts)
    route, watch = routing.route(state.term, facts, signal), routing.watch(state.term, facts)
    if facts.may_write and (correction := rebuilding.correction(facts, signal)):
        return Decision(state, signal, steps.Write(correction), route, watch)
    may_write = facts.may_write and rebuilding.lease_is_current(facts)
    step = _step(state, replace(facts, may_write=may_write), signal)
    no_quorum = isinstance(step, steps.Wait) and step.state == "NoQuorum"
    if (isinstance(step, steps.Write) and not may_write) or (
        no_quorum and not rebuilding.lease_is_trusted(facts)
    ):
        step = _wait_for_record(facts, signal)
    return Decision(remember_step(state, step, facts), signal, step, route, watch)


def _step(state: ProtocolState, facts: Facts, signal: Signal) -> steps.Step:
    """Choose the step. The order of the checks is their priority."""
    record, server, process = facts.record, facts.server, facts.process
    if facts.leaving is not None and not server:
        if process.state == "busy":
            return steps.Wait("Stopping", "Shutting down.")
        ended = process.state == "down"
        # A primary first opens the election for its successor, below.
        resigns = record and record.primary == facts.me and facts.may_write and facts.leaving < LINGER
        if not (ended and resigns):
            return steps.Exit() if ended else steps.Kill("the pod is stopping")
    if (
        record
        and record.primary == facts.me
        and not facts.leading
        and facts.may_write
        and process.state != "busy"
    ):
        return steps.Write(record.opened(f"mysqld on {facts.me} stopped"))
    if not server:
        return _without_server(state, facts)
    if process.mute:
        blocks_others = facts.leading and record and len(record.voters) > 1
        limit = facts.orders.timeout * (1 if blocks_others else UNRESPONSIVE_TIMEOUTS)
        return steps.Kill("mysqld does not answer") if process.mute >= limit else _UNRESPONSIVE
    if server.locked_out:
        return steps.Kill(f"{server.locked_out}, and a restart creates Pilotage's accounts again")
    if not facts.leading:
        if rollback.must_disown(facts):
            return steps.Disown()
        return (
            _fence(state.term, facts, server)
            or _leave(state.term, facts)
            or _follow_or_vote(state, facts, server, signal)
        )
    assert record
    step = handover.step(state.term, facts, record, server) or leading.lead(state.term, facts, record, server)
    return (handover.waiting(state.term, facts) or step) if isinstance(step, steps.Wait) else step


_UNRESPONSIVE = steps.Wait("Mute", "mysqld is slow to answer. It is restarted if it stays silent.")


def _without_server(state: ProtocolState, facts: Facts) -> steps.Step:
    process, record = facts.process, facts.record
    if process.state == "down":
        return steps.Disown() if rollback.must_disown(facts) else starting.start(state, facts, record)
    if process.state == "restoring":
        if not facts.orders.restore:
            return steps.Wait("Seeding", "Cloning the source.")
        return steps.Wait("Restoring", "Restoring the backup.")
    if process.state != "cloning":
        return steps.Wait("Starting", "mysqld is starting.")
    if record and facts.primary and process.clone_epoch == record.epoch:
        return steps.Wait("Cloning", following.with_clone_error(f"Copying {record.primary}.", facts))
    return steps.Kill("the donor is no longer the primary")


def _fence(term: Term, facts: Facts, server: Server) -> steps.Step | None:
    """Return the next step that turns a former primary into a replica, or None if it is one."""
    if server.writable:
        return steps.Close(or_kill=True)
    if server.need and electing.should_stand_aside(term, facts):
        # Turning semi-sync off can take a second, and clients that still arrive here would hang as long.
        return steps.Wait("Closed", "No longer the primary.")
    return steps.Demote() if server.need or facts.notes.led else None


def _leave(term: Term, facts: Facts) -> steps.Step | None:
    """Stop mysqld in a terminating pod, unless a handover or an election still needs this member."""
    if facts.leaving is None or facts.leaving < LINGER:
        return None
    if primary := facts.primary:
        needed = primary.leaving or not (primary.lead and primary.lead.marked)
    else:
        needed = any(peer.up and not peer.leaving for peer in facts.peers.values())
    recent = facts.now - term.since < facts.orders.timeout or bool(primary and primary.leaving)
    return None if needed and recent and facts.leaving < MAX_LINGER else steps.Stop()


def _follow_or_vote(state: ProtocolState, facts: Facts, server: Server, signal: Signal) -> steps.Step:
    record, term, primary = facts.record, state.term, facts.primary
    if not record:
        return _wait_for_record(facts, signal)
    # A link belongs to one epoch.
    if server.receiving and (term.acking is None or (server.unsealed and not primary)):
        return steps.Detach()
    if (
        server.gated
        and not primary
        and facts.now - (term.primary_lost_at or term.since) >= facts.orders.timeout
    ):
        return steps.Refuse()  # It will not open soon, so clients should fail rather than hang.
    cause = electing.suspicion(term, facts) if record.primary else ""
    deposal = electing.depose(facts, record, signal, cause) if cause else None
    if isinstance(deposal, steps.Write) and facts.may_write:
        return deposal
    if primary:
        return following.follow(state, facts, record, server, primary)
    if server.channel and not server.applying and state.repairs.due(facts.now, 0.5, 30):
        return steps.Apply()
    if not record.primary:
        return electing.elect(term, facts, record, server, signal)
    return deposal or steps.Wait("Electing", f"Waiting to hear from the primary {record.primary}.")


def _wait_for_record(facts: Facts, signal: Signal) -> steps.Wait:
    """Say why the record cannot be written now."""
    if rebuilding.lease_is_trusted(facts):
        return steps.Wait("Electing", "Waiting for the Kubernetes API to take the election record.")
    if facts.stored is None:
        return steps.Wait("RecordLost", "The election record's Lease is missing; the operator puts it back.")
    missing = ", ".join(rebuilding.unreported(facts, signal)) or "none"
    return steps.Wait(
        "RecordLost", f"The election record is rebuilt once every member reports. Missing: {missing}."
    )


def _signal(term: Term, facts: Facts) -> Signal:
    """Build what this member tells its peers. It has a vote only while mysqld answers and has lost nothing."""
    record, server, process = facts.record, facts.server, facts.process
    signal = Signal(
        format=SIGNAL_FORMAT,
        run=process.run,
        seen=record,
        blank=facts.stored is not None and not facts.stored.epoch,
        has_data=process.has_data,
        intact=facts.notes.intact,
        moved=facts.notes.moved,
        leaving=facts.leaving is not None,
        cloning=process.state == "cloning",
    )
    if not server:
        return signal
    signal = replace(
        signal, up=not process.mute, uuid=server.uuid, executed=server.executed, holds=server.holds
    )
    if not record:
        return signal
    if facts.leading:
        return replace(signal, lead=_lead(term, facts, record, server))
    if process.mute or process.forgot:
        return signal
    taking_over = routing.taking_over(facts) is not None
    linked = server.receiving and server.applying and term.acking is not None
    suspects = record.primary and facts.me in record.voters and facts.leaving is None
    return replace(
        signal,
        able=not server.applier_error or server.holds <= server.executed,
        suspects=record.epoch if suspects and electing.suspicion(term, facts) else 0,
        ballot=record.epoch if not record.primary and electing.is_fenced(server) else 0,
        link=record.epoch if linked else 0,
        acking=linked and bool(term.acking),
        routed=taking_over and not facts.unrouted,
        reached=taking_over and facts.clients is not None and facts.clients.waiting > 0,
    )


def _lead(term: Term, facts: Facts, record: Record, server: Server) -> Lead:
    return Lead(
        epoch=record.epoch,
        marked=leading.marked(facts, record, server),
        stalled=stalled(term, facts),
        issued=term.issued,
        purged=server.purged,
        shut_out=server.shut_out,
        heard=term.heard,
        successor=term.attempt.to if term.attempt else "",
        rerouting=term.rerouting,
        draining=term.draining,
        closing=term.closing,
        relaying=leading.relays(facts, server),
    )
