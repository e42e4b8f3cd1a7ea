"""The input of a decision: all that a pilot knows of its own mysqld, its volume, the record and its peers.

The sources lag and can disagree. The Lease may have been restored from a backup, and a peer's signal may be a
timeout old. Times are seconds on the pilot's own monotonic clock.

Invariant: `Facts.record` never goes back, because it is the copy that the pilot has noted on its volume.

Example: a member has noted epoch 8, and the Lease is restored to epoch 6. `stored` is then epoch 6, and
`record` is still epoch 8. `rebuilding` deals with the difference.
"""

import math
from typing import Literal

from msgspec import Struct

from pilotage.engines.mysql.gtid import LARGEST, GtidSet
from pilotage.engines.mysql.orders import Orders, Rescue, Settings
from pilotage.engines.mysql.record import Record

SIGNAL_FORMAT = 2  # A pilot that sends format 1 recognises only tagged heartbeats.


class Process(Struct, frozen=True, kw_only=True):
    """The state of the mysqld process, or of the job that runs in its place."""

    state: Literal["down", "starting", "up", "busy", "cloning", "restoring"]
    has_data: bool
    run: str = ""  # Names this run of mysqld. It also changes when the run drops its relay log.
    mute: float = 0.0  # How long mysqld has left a question unanswered.
    failures: int = 0  # Starts that failed in a row.
    blameless: str = ""  # Why the data is not the cause of those failures, if it is not.
    forgot: bool = False  # This run began with less than an earlier one in this pod held.
    clone_epoch: int = 0  # The epoch in which the last clone began.
    error: str = ""  # Why the last start failed.
    clone_error: str = ""


class Server(Struct, frozen=True, kw_only=True):
    """What mysqld answered when it was last asked."""

    uuid: str
    executed: GtidSet  # On a primary, a commit shows here only once it is acknowledged.
    holds: GtidSet  # `executed`, and what waits in the relay log.
    purged: GtidSet = GtidSet()
    writable: bool = False
    read_only: bool = False  # Ordinary users cannot write, though `writable` may say that others can.
    offline: bool = True  # No client can run a statement: all are refused, or wait at the gate.
    gated: bool = False  # New clients log in, and their first statement waits.
    need: int = 0  # Voters' acknowledgements that each commit is sure to wait for.
    shut_out: tuple[str, ...] = ()  # Members whose replication accounts are locked here.
    beating: int = 0  # Heartbeats and markers in flight.
    progress: int = 0  # Rises while they wait behind a large commit that is being written or sent.
    commit_error: str = ""  # Why the last of them failed, if it did.
    locked_out: str = ""  # What has happened to Pilotage's own accounts, if anything.
    relaying: bool = False  # It has a channel to a source outside the cluster.
    channel: bool = False  # It has a replication channel to a member, running or not.
    receiving: bool = False
    applying: bool = False
    unsealed: bool = False  # mysqld would go on acknowledging after a reconnect of its own.
    unservable: bool = False  # The source refused to send what this member lacks.
    receiver_error: str = ""
    applier_error: str = ""


class Clients(Struct, frozen=True, kw_only=True):
    """The clients' sessions, as last seen. They are watched only during a handover."""

    active: int = 0  # Sessions that a drain waits for.
    waiting: int = 0  # Logins that wait at the gate.
    last_login: float = 0.0  # When the newest session was first seen.
    long_running: str = ""  # Names a DDL statement, or work that has already run longer than a drain lasts.


class Notes(Struct, frozen=True, kw_only=True):
    """What a pilot keeps in `pilot.json` on the volume, outside the data directory."""

    format: int = 1
    cluster_id: str = ""
    intact: bool = False  # It cannot have forgotten anything that it acknowledged.
    boot: str = ""  # The kernel's boot ID, if it has acknowledged writes that may not be on disk yet.
    led: bool = False  # It was primary, so its last binlog may end in commits that nobody acknowledged.
    seen: Record | None = None  # The newest record that it has read.
    repaired_by: str = ""  # The last repair: "rewind" or "clone".
    rescue: Rescue | None = None  # Where diverged transactions or data were last saved.
    pod: str = ""  # The UID of the pod that has the volume. It is cleared when the pilot ends in order.
    # Pods that have used this volume. The Pilot's status has a copy, which no snapshot reverts.
    starts: int = 0
    moved: bool = False  # The volume came to this pod with no orderly stop, so it may be a snapshot.
    took_writes: bool = True  # Clients have written to this data directory, perhaps past the binlog.
    untried: bool = False  # The data is a clone on which mysqld has yet to start.
    settings: Settings | None = None  # Those with which mysqld last started.


class Lead(Struct, frozen=True, kw_only=True):
    """What a primary adds to its signal."""

    epoch: int
    marked: bool  # The epoch's marker is acknowledged.
    stalled: bool  # It has been unable to commit for the timeout.
    issued: int  # The number of its last heartbeat.
    purged: GtidSet
    shut_out: tuple[str, ...]
    heard: dict[str, tuple[str, int]]  # For each peer: its run, and the first heartbeat since that was heard.
    successor: str  # The member that it is handing over to, if any.
    # The stages of that handover. Each implies those above it.
    rerouting: bool = False  # The successor should gate new clients, and take the write Service.
    draining: bool = False  # Idle sessions are being closed.
    closing: bool = False  # It has stopped taking writes.
    relaying: bool = False  # Its cluster follows a source, or has yet to let go of it.


class Signal(Struct, frozen=True, kw_only=True):
    """What a pilot tells its peers, on every change and every tick."""

    format: int = 1
    run: str = ""
    seen: Record | None = None
    blank: bool = False  # It has read the Lease, and found no record in it.
    up: bool = False
    has_data: bool = False
    intact: bool = False
    moved: bool = False  # As in its notes.
    leaving: bool = False
    cloning: bool = False
    uuid: str = ""
    executed: GtidSet = GtidSet()
    holds: GtidSet = GtidSet()
    able: bool = False  # It has applied all it holds, or is doing so.
    suspects: int = 0  # The epoch whose primary it would replace.
    ballot: int = 0  # The epoch for which it has stopped receiving and writing.
    link: int = 0  # The epoch whose primary it follows.
    acking: bool = False
    routed: bool = False  # It is a successor, and the write Service selects it.
    reached: bool = False  # It is a successor, and clients wait at its gate.
    lead: Lead | None = None


class Facts(Struct, frozen=True, kw_only=True):
    """Everything that one decision may depend on, apart from the `ProtocolState`."""

    now: float
    me: str  # The name of this member's pod.
    cluster_id: str  # Also the UUID of epoch markers.
    orders: Orders
    stored: Record | None  # The Lease as last read; None if there is none.
    may_write: bool  # False while a write to the Lease is in flight, and just after one failed.
    notes: Notes
    process: Process
    server: Server | None  # Only while the process is up.
    peers: dict[str, Signal]  # Those that are connected, and were heard within the timeout.
    leaving: float | None = None  # Seconds since the pod was told to stop.
    unrouted: float = math.inf  # Seconds since the write Service last selected this pod; 0 while it does.
    clients: Clients | None = None  # Once they were seen in the way that the last decision asked for.

    @property
    def record(self) -> Record | None:
        """The newest record known. Acting on a stale one is safe; going back to an older one is not."""
        return self.notes.seen

    @property
    def tick(self) -> float:
        """The seconds between heartbeats, and between observations while nothing happens."""
        return min(1.0, self.orders.timeout / 3)

    @property
    def leading(self) -> bool:
        """Whether the record names this member, in this run of mysqld, as the primary."""
        record = self.notes.seen
        return bool(record and self.server and record.primary == self.me and record.run == self.process.run)

    @property
    def primary(self) -> Signal | None:
        """The signal of the record's primary, if that is a peer that is heard and leads in this epoch."""
        record = self.notes.seen
        peer = self.peers.get(record.primary) if record else None
        return peer if record and peer and peer.lead and peer.lead.epoch == record.epoch else None

    def marker(self, gtids: GtidSet) -> int:
        """Return the epoch of the newest marker in the set, or 0."""
        return gtids.highest(self.cluster_id)

    def history(self, primary: Signal) -> GtidSet:
        """Return all that a follower of this primary may hold, including commits that it has yet to show."""
        assert primary.lead
        own = GtidSet.of(primary.uuid, 1, LARGEST) | GtidSet.of(self.cluster_id, primary.lead.epoch)
        return primary.executed | own
