"""What becomes of a record that is lost, or was restored to an earlier state, or is overruled.

Invariant: beside existing data, a lost record is never a fresh start. It is rebuilt only from the
signals of every member, or by a person who accepts the loss.
"""

from pilotage.engines.mysql import record as records
from pilotage.engines.mysql.protocol.facts import Facts, Signal
from pilotage.engines.mysql.record import BLANK, Record

# A forced rebuild leaps past any epoch that an absent member may have reached.
LEAP = 1000


def trusted(facts: Facts) -> bool:
    """The Lease holds the newest record that this member has any sign of."""
    stored = facts.stored
    marker = facts.marker(facts.server.holds) if facts.server else 0
    return stored is not None and stored == facts.record and marker <= stored.epoch


def current(facts: Facts) -> bool:
    """Nor does a peer know a later record. If one does, the Lease was restored, or a swap would fail."""
    stored = facts.stored
    if stored is None or not trusted(facts):
        return False
    return all(peer.seen.order <= stored.order for peer in facts.peers.values() if peer.seen)


def correction(facts: Facts, mine: Signal) -> Record | None:
    """What the Lease should be changed to, outside the course of elections."""
    stored = facts.stored
    if stored is None:
        return None
    if stored.epoch and not trusted(facts):
        # If it is this member's copy that is stale, the swap fails.
        return BLANK
    if facts.orders.force_epoch == stored.epoch and (facts.server or not facts.process.has_data):
        return _forced(facts, stored, mine)
    signals = facts.peers | {facts.me: mine}
    if stored.epoch or absent(facts, mine):
        return None
    epoch = _last_epoch(facts, mine) + 1
    if newest := _newest(signals):
        return newest.opened("the record was lost", epoch=epoch)
    if holders := sorted(name for name, each in signals.items() if each.has_data):
        return BLANK.opened("the record was lost", epoch=epoch, last=holders[0], voters=tuple(holders))
    return records.first(facts.orders.members[0])


def absent(facts: Facts, mine: Signal) -> list[str]:
    """The members that have yet to say what they know."""
    signals = facts.peers | {facts.me: mine}
    newest = _newest(signals) or BLANK  # An older one may list members that are long gone.
    return [
        name for name in sorted({*newest.voters, *facts.orders.members}) if not _reports(signals.get(name))
    ]


def _reports(signal: Signal | None) -> bool:
    """A signal from before the loss will not do: its sender may since have acted on a later record."""
    return signal is not None and signal.blank and bool(signal.seen or signal.up or not signal.has_data)


def _newest(signals: dict[str, Signal]) -> Record | None:
    return max(
        (each.seen for each in signals.values() if each.seen), key=lambda each: each.order, default=None
    )


def _forced(facts: Facts, stored: Record, mine: Signal) -> Record:
    return stored.opened(
        f"a person forced {facts.me} to go on alone",
        epoch=_last_epoch(facts, mine) + (1 if stored.epoch else LEAP),
        voters=(facts.me,),
        acks=0,
        formed=True,
        last=facts.me if mine.has_data else "",
        last_uuid=mine.uuid,
    )


def _last_epoch(facts: Facts, mine: Signal) -> int:
    signals = [mine, *facts.peers.values()]
    return max(max(facts.marker(each.holds), each.seen.epoch if each.seen else 0) for each in signals)
