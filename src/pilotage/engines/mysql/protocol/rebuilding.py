"""How the record is rebuilt when it is lost, restored to an earlier state, or overruled by `pilotage
recover`.

The Lease can be deleted, or come back from a backup of Kubernetes. An election on such a record could count
the wrong voters. So each member keeps a copy of the newest record that it has seen, and blanks a Lease that
is older.

Invariant: beside existing data, a lost record is never a fresh start. It is rebuilt only from the signals of
every member, or by a person who accepts the loss.

Example: the Lease of a, b and c is deleted in epoch 5, and the operator puts back a blank one. While c is
down, no election can be held, since c may know of a later record. Once all three have reported, one of them
takes the newest copy, and opens epoch 6 with the same voters.
"""

from pilotage.engines.mysql import record as records
from pilotage.engines.mysql.protocol.facts import Facts, Signal
from pilotage.engines.mysql.record import BLANK, Record

# A forced rebuild leaps past any epoch that an absent member may have reached.
EPOCH_LEAP = 1000


def lease_is_trusted(facts: Facts) -> bool:
    """Whether the Lease holds the newest record that this member has any sign of."""
    stored = facts.stored
    marker = facts.marker(facts.server.holds) if facts.server else 0
    return stored is not None and stored == facts.record and marker <= stored.epoch


def lease_is_current(facts: Facts) -> bool:
    """Whether the Lease is trusted, and no peer knows a later record.

    If one does, the Lease was restored, or a swap would fail.
    """
    stored = facts.stored
    if stored is None or not lease_is_trusted(facts):
        return False
    return all(peer.seen.order <= stored.order for peer in facts.peers.values() if peer.seen)


def correction(facts: Facts, mine: Signal) -> Record | None:
    """Return the record that must replace a stale, blank or overruled one, if that can be written now."""
    stored = facts.stored
    if stored is None:
        return None
    if stored.epoch and not lease_is_trusted(facts):
        # If it is this member's copy that is stale, the swap fails.
        return BLANK
    if facts.orders.force_epoch == stored.epoch and (facts.server or not facts.process.has_data):
        return _forced_record(facts, stored, mine)
    signals = facts.peers | {facts.me: mine}
    if stored.epoch or unreported(facts, mine):
        return None
    epoch = _last_epoch(facts, mine) + 1
    if newest := _newest_record(signals):
        return newest.opened("the record was lost", epoch=epoch)
    if holders := sorted(name for name, signal in signals.items() if signal.has_data):
        return BLANK.opened("the record was lost", epoch=epoch, last=holders[0], voters=tuple(holders))
    return records.first(facts.orders.members[0])


def unreported(facts: Facts, mine: Signal) -> list[str]:
    """Return the members that have yet to say what they know."""
    signals = facts.peers | {facts.me: mine}
    newest = _newest_record(signals) or BLANK  # An older one may list members that are long gone.
    return [
        name for name in sorted({*newest.voters, *facts.orders.members}) if not _is_report(signals.get(name))
    ]


def _is_report(signal: Signal | None) -> bool:
    """Whether the signal counts towards a rebuild.

    One from before the loss does not: its sender may since have acted on a later record.
    """
    return signal is not None and signal.blank and bool(signal.seen or signal.up or not signal.has_data)


def _newest_record(signals: dict[str, Signal]) -> Record | None:
    return max(
        (signal.seen for signal in signals.values() if signal.seen),
        key=lambda record: record.order,
        default=None,
    )


def _forced_record(facts: Facts, stored: Record, mine: Signal) -> Record:
    """Return the record of a forced recovery, in which this member is the only voter."""
    return stored.opened(
        f"a person forced {facts.me} to go on alone",
        epoch=_last_epoch(facts, mine) + (1 if stored.epoch else EPOCH_LEAP),
        voters=(facts.me,),
        acks=0,
        formed=True,
        last=facts.me if mine.has_data else "",
        last_uuid=mine.uuid,
    )


def _last_epoch(facts: Facts, mine: Signal) -> int:
    signals = [mine, *facts.peers.values()]
    return max(max(facts.marker(signal.holds), signal.seen.epoch if signal.seen else 0) for signal in signals)
