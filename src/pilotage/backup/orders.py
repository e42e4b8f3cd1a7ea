"""The backup jobs that the operator gives to pilots, and what the pilots report of them.

Jobs are in a ConfigMap of their own, so that giving one changes no member's orders, nor its health.
"""

from pilotage.api.restore import Manifest, Place, Restore
from pilotage.api.schema import Json, Model

KEY = "errands.json"


class BackupJob(Model, frozen=True, kw_only=True):
    """Work in one backup store, for the pilots of the named members."""

    id: str
    members: dict[
        str, str
    ]  # The `Report.run` of each one's pilot. A pilot that has restarted ignores the job.
    place: Place


class Take(BackupJob, frozen=True, kw_only=True):
    """Take a backup. `id` is the backup's."""

    name: str
    started: str
    spec: Json


class Tidy(BackupJob, frozen=True, kw_only=True):
    """Delete backups, and the files that no backup needs.

    `id` is the time of the order, in the form with which a backup's ID begins.
    """

    drop: tuple[str, ...] = ()  # The IDs of backups to delete.
    expire: tuple[str, ...] = ()  # These too, but only while a later one of `kept` is in the store.
    kept: tuple[str, ...] = ()


class Choose(BackupJob, frozen=True, kw_only=True):
    """Find the backup to restore, and keep it from being deleted for as long as this job stands."""

    restore: Restore
    kind: str
    version: str


class BackupJobs(Model, frozen=True, kw_only=True):
    """The content of the ConfigMap: at most one job of each kind.

    There is never a `take` beside a `tidy`, which might delete a piece that the backup counts on.
    """

    take: Take | None = None
    tidy: Tidy | None = None
    choose: Choose | None = None


class Outcome(Model, frozen=True, kw_only=True, omit_defaults=False):
    """How one job is going on one member, or how it ended.

    Every field is sent, since server-side apply leaves a null for a map that loses all its keys.
    """

    id: str = ""  # Of the job.
    ended: bool = False
    failure: str = ""
    passing: bool = False  # The failure is transient and this member's: another attempt may succeed.
    done: int = 0  # Bytes.
    total: int = 0
    manifest: Manifest | None = None  # The one that was written, or chosen. `orCreate` may end with none.
    spared: tuple[str, ...] = ()  # The backups that a tidy did not delete; `failure` says why.


class Report(Model, frozen=True, kw_only=True, omit_defaults=False):
    """What a pilot reports about backups: the `backup` in its Pilot's status."""

    run: str = ""  # Random, and new with each start of the pilot.
    claims: tuple[str, ...] = ()  # The backup stores' claims that are mounted in the pod.
    format: int = 1  # The latest that it can write. Encryption needs 2.
    take: Outcome = Outcome()
    tidy: Outcome = Outcome()
    choose: Outcome = Outcome()
    restore: Outcome = Outcome()
