"""What MySQL pilots send each other."""

import msgspec

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.events.event_states import State
from pilotage.engines.mysql.protocol.facts import Signal


class PeerMessage(msgspec.Struct, frozen=True):
    """The latest state of one pilot. Its `repr` leaves the password out."""

    signal: Signal
    password: str = ""  # For replicating from, or cloning, this run of the sender's mysqld.
    events: tuple[State, ...] = ()  # What it knows of scheduled events, and their record lacks.

    def __repr__(self) -> str:
        return f"PeerMessage({self.signal})"


encode = msgspec.json.Encoder(enc_hook=str).encode
decode = msgspec.json.Decoder(PeerMessage, dec_hook=lambda _, text: GtidSet.parse(text)).decode


def without_positions(message: PeerMessage | None) -> Signal | None:
    """Return the message's signal without the positions, which change with every heartbeat."""
    if not message:
        return None
    lead = msgspec.structs.replace(message.signal.lead, issued=0) if message.signal.lead else None
    return msgspec.structs.replace(message.signal, executed=_NONE, holds=_NONE, lead=lead)


_NONE = GtidSet()
