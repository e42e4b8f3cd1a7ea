"""What the operator and the pilots say to each other about backups.

BackupJobs are in a ConfigMap of their own, so that giving one changes no member's orders, nor its health.
"""

from pilotage.api.restore import Manifest, Place, Restore
from pilotage.api.schema import Json, Model

KEY = "errands.json"


class BackupJob(Model, frozen=True, kw_only=True):
    id: str
    members: dict[str, str]  # Each with the run of its pilot. No later run takes it up.
    place: Place


class Take(BackupJob, frozen=True, kw_only=True):
    """`id` is the backup's."""

    name: str
    started: str
    spec: Json


class Tidy(BackupJob, frozen=True, kw_only=True):
    """Delete backups, and what no backup needs. `id` is the time of the order, as it begins a backup's ID."""

    drop: tuple[str, ...] = ()
    expire: tuple[str, ...] = ()  # These only while one of `kept` is in the store.
    kept: tuple[str, ...] = ()


class Choose(BackupJob, frozen=True, kw_only=True):
    """Find the backup to restore, and keep it from being deleted for as long as this job stands."""

    restore: Restore
    kind: str
    version: str


class BackupJobs(Model, frozen=True, kw_only=True):
    """There is never a `take` beside a `tidy`, which might delete a piece that the backup counts on."""

    take: Take | None = None
    tidy: Tidy | None = None
    choose: Choose | None = None


class Outcome(Model, frozen=True, kw_only=True, omit_defaults=False):
    """With every field, since server-side apply leaves a null for a map that loses all its keys."""

    id: str = ""  # Of the job.
    ended: bool = False
    failure: str = ""
    passing: bool = False  # The failure is this member's, and another attempt may do.
    done: int = 0  # Bytes.
    total: int = 0
    manifest: Manifest | None = None  # That was written, or chosen.
    spared: tuple[str, ...] = ()  # By a tidy; `failure` says why.


class Report(Model, frozen=True, kw_only=True, omit_defaults=False):
    run: str = ""  # Random, and new with each start of the pilot.
    claims: tuple[str, ...] = ()  # That are mounted.
    take: Outcome = Outcome()
    tidy: Outcome = Outcome()
    choose: Outcome = Outcome()
    restore: Outcome = Outcome()
