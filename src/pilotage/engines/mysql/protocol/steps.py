"""What a pilot can decide to do. Each docstring is the contract that its executor keeps."""

from msgspec import Struct

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.record import Record


class Step(Struct, frozen=True):
    pass


class Wait(Step, frozen=True):
    """Nothing to do, and why. `urgent` asks to look again within milliseconds."""

    state: str
    message: str
    urgent: bool = False


class Write(Step, frozen=True):
    """Swap the Lease from the record last read to this one, in the background."""

    record: Record


class Found(Step, frozen=True):
    """Note the member as intact, and initialise its empty volume."""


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
    """Note "not intact", kill mysqld, and give up its UUID, whose next GTIDs may be in use, and clear `moved`."""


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
    """Go offline: drop and refuse clients."""


class Close(Step, frozen=True):
    """Go offline, then read-only, which succeeds only once no client's commit is waiting."""

    or_kill: bool


class Demote(Step, frozen=True):
    """On a read-only server: drop all followers, wait for no acknowledgements, and clear `led`."""


class Admit(Step, frozen=True):
    """Let clients in."""

    writable: bool


class Promote(Step, frozen=True):
    """Go offline, drop the channel, require `need`, and note: intact, `led`, `took_writes`, no `boot`, not `moved`."""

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
