"""The record: who is primary, in which epoch, and who votes. It lives in the cluster's Lease.

It may understate how many voters hold each acknowledged write, and never overstates it.
"""

from typing import Any

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Json, Model

ANNOTATION = "pilotage.dev/record"
FORMAT = 1
CANNOT_COMMIT = "cannot commit"


class Record(Model, frozen=True, kw_only=True, omit_defaults=False):
    """One version of the record. Its fields are stored as JSON in an annotation of the Lease."""

    format: int = FORMAT
    epoch: int = 0  # 0 is a blank record, which must be rebuilt.
    revision: int = 0  # Counts the writes within an epoch.
    primary: str = ""  # Empty during an election.
    run: str = ""  # The run of mysqld that won. A restarted primary is not the primary.
    last: str = ""  # The last primary named. Empty only if the cluster has never had data.
    last_uuid: str = ""
    voters: tuple[str, ...] = ()
    acks: int = 0  # How many voters beside the primary must acknowledge a commit.
    formed: bool = False  # The cluster has had the acks that its size calls for.
    prefer: str = ""  # The winner that a switchover wants.
    cause: str = ""  # Why this epoch was opened.

    @property
    def order(self) -> tuple[int, int]:
        """A key by which a later record compares greater."""
        return self.epoch, self.revision

    @property
    def summary(self) -> str:
        voters = ", ".join(self.voters)
        return f"Epoch {self.epoch}, as {self.cause}: primary {self.primary or 'none'}; {self.acks} acks of {voters}"

    @property
    def deposed(self) -> str:
        """The last primary, if this epoch was opened because it could not commit."""
        return self.last if self.cause == f"{self.last} {CANNOT_COMMIT}" else ""

    def amended(self, **changes: Any) -> "Record":
        """Return the next revision within this epoch."""
        return msgspec.structs.replace(self, revision=self.revision + 1, **changes)

    def opened(self, cause: str, **changes: Any) -> "Record":
        """Return the record that opens an election: the next epoch, with no primary."""
        fresh = {
            "epoch": self.epoch + 1,
            "revision": 0,
            "primary": "",
            "run": "",
            "prefer": "",
            "cause": cause,
        }
        return msgspec.structs.replace(self, **(fresh | changes))


BLANK = Record()


def first(founder: str) -> Record:
    """Return a new cluster's record, in which the member that creates the data is the only voter."""
    return Record(epoch=1, voters=(founder,), cause="the cluster is new")


def read(lease: Json) -> Record:
    """Return a Lease's record, or a blank one if it is missing or damaged.

    One of a later format raises, as it is not this release's to rebuild.
    """
    text = lease["metadata"].get("annotations", {}).get(ANNOTATION, "")
    try:
        return stored.decode(text, Record, FORMAT, "The election record")
    except stored.Damaged:
        return BLANK


def lease_patch(record: Record) -> Json:
    """Return the parts of a Lease that hold this record, as a merge patch."""
    return {
        "metadata": {"annotations": {ANNOTATION: msgspec.json.encode(record).decode()}},
        "spec": {"holderIdentity": record.primary},
    }
