"""What a pilot can decide to do. Each docstring is a contract for two executors: the pilot's and the
simulation's.

A pilot can die, and mysqld can refuse a statement, in the middle of any step. To "note" something is to write
it durably to the `Notes` on the volume.

Invariant: every step is safe to interrupt. The next decision starts from a new observation, and never assumes
that the step worked.

Example: `Forget` notes "not intact" first, and then drops the relay log. A pilot that dies in between only
has to catch up again. In the other order, it would vote as if it still held all that it had acknowledged.
"""

from msgspec import Struct

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.record import Record


class Step(Struct, frozen=True):
    """One action of a pilot. A decision has exactly one."""


class Wait(Step, frozen=True):
    """Do nothing, and report why. `urgent` asks for the next observation within milliseconds."""

    state: str
    message: str
    urgent: bool = False


class Write(Step, frozen=True):
    """Compare-and-swap the Lease from the record last read to this one, in the background."""

    record: Record


class Found(Step, frozen=True):
    """Create the cluster's first data on this empty volume, and note the member as intact."""


class Start(Step, frozen=True):
    """Start a new run of mysqld: read-only, offline, and not replicating."""


class Stop(Step, frozen=True):
    """Shut a read-only mysqld down; sync its relay log; clear the notes `boot` and `led`."""


class Kill(Step, frozen=True):
    """SIGKILL mysqld, which answers no waiting commit; or abandon a clone."""

    cause: str


class Exit(Step, frozen=True):
    """Clear the note `pod`, and end the pilot."""


class Disown(Step, frozen=True):
    """Note "not intact", kill mysqld, drop its UUID, whose next GTIDs may be in use, and clear `moved`."""


class Rewind(Step, frozen=True):
    """With mysqld down: save what `keep` lacks, give up the UUID, cut the binlog, and clear `led`."""

    keep: GtidSet


class Clone(Step, frozen=True):
    """Kill mysqld, save what `keep` lacks, and copy the primary. Note "not intact" before old data goes.

    Old data is kept whole if the binlogs cannot save all of that, or if it is `unique`.
    """

    keep: GtidSet
    cause: str
    unique: bool = False  # It may hold rows that are in no binlog.


class Refuse(Step, frozen=True):
    """Go offline: drop and refuse clients, also those that wait at the gate."""


class Gate(Step, frozen=True):
    """On a read-only server: make new clients wait for `Admit`. If `cut`, drop all others, which is offline.

    If the gate cannot be set, `Refuse`.
    """

    cut: bool


class Close(Step, frozen=True):
    """Go read-only and offline, which succeeds only once no client's commit is waiting.

    With `or_kill`, clients are dropped first, and mysqld is killed if a commit goes on waiting. Without it,
    read-only comes first, so that each commit in flight gets its answer.
    """

    or_kill: bool


class Demote(Step, frozen=True):
    """On a read-only server: drop all followers, wait for no acknowledgements, and clear `led`."""


class Admit(Step, frozen=True):
    """Let clients in, and those that wait at the gate go on."""

    writable: bool


class Promote(Step, frozen=True):
    """Go or stay offline, drop the channel, and require `need` acknowledgements for each commit.

    Note `intact`, `led` and `took_writes`, and clear `boot` and `moved`.
    """

    need: int


class Require(Step, frozen=True):
    """Make commits wait for this many acknowledgements."""

    need: int


class Mark(Step, frozen=True):
    """Commit an empty transaction with this GTID, in the background: a marker, or a stray heartbeat."""

    gtid: GtidSet


class Beat(Step, frozen=True):
    """Commit the heartbeat with this number, in the background."""

    number: int
    tagged: bool = False


class ShutOut(Step, frozen=True):
    """Lock a member's replication account here, and drop its link."""

    member: str


class Readmit(Step, frozen=True):
    """Unlock a member's replication account here."""

    member: str


class Attach(Step, frozen=True):
    """Receive from the record's primary, keeping the relay log. If acknowledging, note `boot` first."""

    acking: bool


class Seal(Step, frozen=True):
    """Let the present link go on acknowledging, but no link that mysqld might make by itself."""


class Detach(Step, frozen=True):
    """Stop the receiver, and only the receiver."""


class Apply(Step, frozen=True):
    """Start the applier."""


class Forget(Step, frozen=True):
    """Note "not intact", drop the channel with its relay log, and rename the run."""


class Trust(Step, frozen=True):
    """Note the member as intact."""


class Distrust(Step, frozen=True):
    """Note the member as not intact."""
