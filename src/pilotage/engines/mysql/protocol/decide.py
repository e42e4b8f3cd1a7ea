"""A MySQL pilot's next step, as a pure function of what it knows. Start reading here.

The promise: a transaction that a client saw committed is held by the primary and by `acks` other
voters, and every later primary holds it. Clocks decide when to act, never what is safe.

A member leads only in the run of mysqld that the record names. Any other run is first fenced, and
then votes or follows. The executor observes, calls `decide`, publishes the signal, takes the step,
and starts over.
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
    starting,
    steps,
)
from pilotage.engines.mysql.protocol.facts import SIGNAL_FORMAT, Facts, Lead, Server, Signal
from pilotage.engines.mysql.protocol.state import ProtocolState, Term, after, remember, stalled
from pilotage.engines.mysql.record import Record

PATIENCE = 5  # Timeouts, for a mute mysqld that keeps no other from leading.
LINGER = 1.0  # Seconds that a leaving follower stays, in case the primary is leaving too.
LINGER_MOST = 30.0


class Route(Struct, frozen=True):
    """That the write Service should point here."""

    epoch: int
    tentative: bool = False  # It has yet to win, so it leaves another member's route of this epoch alone.


class Decision(Struct, frozen=True):
    mind: ProtocolState
    signal: Signal
    step: steps.Step
    route: Route | None = None


def decide(mind: ProtocolState, facts: Facts) -> Decision:
    mind = remember(mind, facts)
    record, server = facts.record, facts.server
    if facts.leading and record and server and not facts.process.mute:
        mind = replace(mind, term=handover.advance(mind.term, facts, record, server))
    signal = _signal(mind.term, facts)
    route = _route(mind.term, facts, signal)
    if facts.may_write and (correction := rebuilding.correction(facts, signal)):
        return Decision(mind, signal, steps.Write(correction), route)
    may_write = facts.may_write and rebuilding.current(facts)
    step = _step(mind, replace(facts, may_write=may_write), signal)
    no_quorum = isinstance(step, steps.Wait) and step.state == "NoQuorum"
    if (isinstance(step, steps.Write) and not may_write) or (no_quorum and not rebuilding.trusted(facts)):
        step = _unwritable(facts, signal)
    return Decision(after(mind, step, facts), signal, step, route)


def _route(term: Term, facts: Facts, signal: Signal) -> Route | None:
    """A new route takes longer to spread than an election takes, so the winner asks for it beforehand.

    That is safe, because it is offline by then, and stays so until its marker is acknowledged.
    """
    record, server, primary = facts.record, facts.server, facts.primary
    if not record or not server:
        return None
    if facts.leading:
        return None if term.closing else Route(record.epoch)
    if not server.offline:
        return None
    if primary and primary.lead:
        return Route(record.epoch) if primary.lead.closing and primary.lead.successor == facts.me else None
    about_to_win = (
        signal.ballot
        and server.holds <= server.executed
        and electing.choice(term, facts, record, signal) == facts.me
    )
    return Route(record.epoch, tentative=True) if about_to_win else None


def _step(mind: ProtocolState, facts: Facts, signal: Signal) -> steps.Step:
    record, server, process = facts.record, facts.server, facts.process
    if facts.leaving is not None and not server:
        if process.state == "busy":
            return steps.Wait("Stopping", "Shutting down.")
        ended = process.state == "down"
        if not (
            ended and record and record.primary == facts.me and facts.may_write and facts.leaving < LINGER
        ):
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
        return _without_server(mind, facts)
    if process.mute:
        in_the_way = facts.leading and record and len(record.voters) > 1
        patience = facts.orders.timeout * (1 if in_the_way else PATIENCE)
        return steps.Kill("mysqld does not answer") if process.mute >= patience else _MUTE
    if server.locked_out:
        return steps.Kill(f"{server.locked_out}, and a start makes Pilotage's accounts again")
    if not facts.leading:
        if rollback.must_disown(facts):
            return steps.Disown()
        return (
            _fence(mind.term, facts, server)
            or _leave(mind.term, facts)
            or _take_part(mind, facts, server, signal)
        )
    assert record
    step = handover.step(mind.term, facts, record, server) or leading.lead(mind.term, facts, record, server)
    if isinstance(step, steps.Wait) and mind.term.attempt:
        return steps.Wait("HandingOver", f"Handing over to {mind.term.attempt.to}.", urgent=True)
    return step


_MUTE = steps.Wait("Mute", "mysqld is slow to answer.")


def _without_server(mind: ProtocolState, facts: Facts) -> steps.Step:
    process, record = facts.process, facts.record
    if process.state == "down":
        return steps.Disown() if rollback.must_disown(facts) else starting.start(mind, facts, record)
    if process.state == "restoring":
        if not facts.orders.restore:
            return steps.Wait("Seeding", "Cloning the source.")
        return steps.Wait("Restoring", "Restoring the backup.")
    if process.state != "cloning":
        return steps.Wait("Starting", "mysqld is starting.")
    if record and facts.primary and process.clone_epoch == record.epoch:
        return steps.Wait("Cloning", f"Copying {record.primary}.")
    return steps.Kill("the donor is no longer the primary")


def _fence(term: Term, facts: Facts, server: Server) -> steps.Step | None:
    if server.writable:
        return steps.Close(or_kill=True)
    if server.need and electing.standing_aside(term, facts):
        # Turning semi-sync off can take a second, and clients that still arrive here would hang as long.
        return steps.Wait("Closed", "No longer the primary.")
    return steps.Demote() if server.need or facts.notes.led else None


def _leave(term: Term, facts: Facts) -> steps.Step | None:
    """Stop, unless a handover or an election still needs this member."""
    if facts.leaving is None or facts.leaving < LINGER:
        return None
    if primary := facts.primary:
        needed = primary.leaving or not (primary.lead and primary.lead.marked)
    else:
        needed = any(peer.up and not peer.leaving for peer in facts.peers.values())
    recent = facts.now - term.since < facts.orders.timeout or bool(primary and primary.leaving)
    return None if needed and recent and facts.leaving < LINGER_MOST else steps.Stop()


def _take_part(mind: ProtocolState, facts: Facts, server: Server, signal: Signal) -> steps.Step:
    record, term, primary = facts.record, mind.term, facts.primary
    if not record:
        return _unwritable(facts, signal)
    # A link belongs to one epoch.
    if server.receiving and (term.acking is None or (server.unsealed and not primary)):
        return steps.Detach()
    cause = electing.suspicion(term, facts) if record.primary else ""
    verdict = electing.depose(facts, record, signal, cause) if cause else None
    if isinstance(verdict, steps.Write) and facts.may_write:
        return verdict
    if primary:
        return following.follow(mind, facts, record, server, primary)
    if server.channel and not server.applying and mind.repairs.due(facts.now, 0.5, 30):
        return steps.Apply()
    if not record.primary:
        return electing.elect(term, facts, record, server, signal)
    return verdict or steps.Wait("Electing", f"Waiting to hear from the primary {record.primary}.")


def _unwritable(facts: Facts, signal: Signal) -> steps.Wait:
    if rebuilding.trusted(facts):
        return steps.Wait("Electing", "Waiting for the Kubernetes API to take the election record.")
    if facts.stored is None:
        return steps.Wait("RecordLost", "The election record's Lease is missing; the operator puts it back.")
    absent = ", ".join(rebuilding.absent(facts, signal)) or "none"
    return steps.Wait(
        "RecordLost", f"The election record is rebuilt once every member reports. Missing: {absent}."
    )


def _signal(term: Term, facts: Facts) -> Signal:
    record, server, process = facts.record, facts.server, facts.process
    signal = Signal(
        format=SIGNAL_FORMAT,
        run=process.run,
        seen=record,
        blank=facts.stored is not None and not facts.stored.epoch,
        has_data=process.has_data,
        intact=facts.notes.intact,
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
    linked = server.receiving and server.applying and term.acking is not None
    suspects = record.primary and facts.me in record.voters and facts.leaving is None
    return replace(
        signal,
        able=not server.applier_error or server.holds <= server.executed,
        suspects=record.epoch if suspects and electing.suspicion(term, facts) else 0,
        ballot=record.epoch if not record.primary and electing.fenced(server) else 0,
        link=record.epoch if linked else 0,
        acking=linked and bool(term.acking),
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
        closing=term.closing,
        relaying=leading.relays(facts, server),
    )
