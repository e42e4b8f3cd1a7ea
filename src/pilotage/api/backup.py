"""The BackupStore, DatabaseBackup and BackupSchedule resources."""

import zlib
from datetime import timedelta
from typing import Annotated, Literal

from msgspec import field

from pilotage.api import units
from pilotage.api.cluster import OBJECT_NAME, Resources, RestoreCheck
from pilotage.api.meta import Metadata
from pilotage.api.operation import ClusterReference
from pilotage.api.schema import API_VERSION, Column, Definition, Input, Kind, Model, doc, rule

STORE = Kind(API_VERSION, "BackupStore", "backupstores")
BACKUP = Kind(API_VERSION, "DatabaseBackup", "databasebackups")
SCHEDULE = Kind(API_VERSION, "BackupSchedule", "backupschedules")

FINALIZER = "pilotage.dev/delete-files"
SCHEDULED_BY = "pilotage.dev/schedule"
# An annotation, whose value says why. No schedule counts or expires a backup that has it.
KEEP = "pilotage.dev/keep"
# An annotation with a finished backup's status, for tools such as Velero that restore objects without theirs.
OUTCOME = "pilotage.dev/outcome"
# On the throwaway cluster of a restore test: a label with its source's cluster ID, and an annotation with its start.
TEST_OF = "pilotage.dev/restore-test-of"
TEST_STARTED = "pilotage.dev/restore-test-started"
DEFAULT_COUNT = 7
URL = r"^(s3|gs|az)://[a-z0-9][-a-z0-9._]*(/[-A-Za-z0-9_][-A-Za-z0-9._=]*)*/?$"
MAX_NAME = 200  # Characters in a backup's name, which becomes part of a file name.
MAX_SCHEDULE_NAME = 63
ONE_PLACE = "give exactly one of url and claim"
ONLY_WITH_URL = "endpoint, region and credentialsSecret go with url"

StoreName = Annotated[str, doc("A BackupStore in this namespace.", pattern=OBJECT_NAME, max_length=253)]


class StoreSpec(Input, frozen=True, kw_only=True):
    url: Annotated[
        str, doc("s3://, gs:// or az://, then a bucket and a prefix.", pattern=URL, max_length=512)
    ] = ""
    endpoint: Annotated[
        str,
        doc("The server's URL, if it is not the cloud's own.", pattern=r"^https?://[^@\s]+$", max_length=512),
    ] = ""
    region: Annotated[
        str,
        doc(
            "The S3 region. Default: the pod's AWS_REGION or AWS_DEFAULT_REGION, or us-east-1.",
            pattern="^[-a-z0-9]+$",
            max_length=64,
        ),
    ] = ""
    credentials_secret: Annotated[
        str,
        doc(
            "A Secret with the keys. Default: the members' cloud identity.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ] = ""
    claim: Annotated[
        str,
        doc(
            "A ReadWriteMany claim, in place of url. Members mount it, so its first use restarts them in turn.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ] = ""
    encryption_secret: Annotated[
        str,
        doc(
            "A Secret whose `key` is an age identity. All that is written is encrypted to it.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ] = ""
    read_only: Annotated[bool, doc("Nothing is written here or deleted: it is only restored from.")] = False

    @property
    def place(self) -> tuple[str, str, str]:
        """Where the files are. Two stores with the same place hold the same files."""
        return self.url.rstrip("/"), self.endpoint, self.claim

    @property
    def secrets(self) -> tuple[str, ...]:
        """The names of the Secrets that are needed to use it."""
        return tuple(filter(None, (self.credentials_secret, self.encryption_secret)))

    def lacks(self, secret: str) -> str:
        """Say that one of its `secrets` does not exist."""
        purpose = "credentials" if secret == self.credentials_secret else "encryption key"
        return f"The Secret {secret}, with the store's {purpose}, does not exist."


class StoreStatus(Model, frozen=True, kw_only=True):
    claim: Annotated[str, doc("The claim, once it was found fit to mount.")] = ""
    credentials_secret: Annotated[str, doc("The Secret, once it was found to exist.")] = ""
    encryption_secret: Annotated[str, doc("The Secret with the key, once it was found to exist.")] = ""
    message: Annotated[str, doc("Why the claim or the Secret cannot be used.")] = ""


class BackupStore(Model, frozen=True, kw_only=True):
    """Where backups are kept: a bucket or a volume."""

    metadata: Metadata
    spec: Annotated[
        StoreSpec,
        doc(
            "Where it is, and how to get in.",
            rule("has(self.url) != has(self.claim)", ONE_PLACE),
            rule(
                "has(self.url) || !(has(self.endpoint) || has(self.region) || has(self.credentialsSecret))",
                ONLY_WITH_URL,
            ),
        ),
    ]
    status: Annotated[StoreStatus, doc("What is known of its claim or its Secret.")] = StoreStatus()


class BackupSpec(Input, frozen=True, kw_only=True):
    cluster: Annotated[
        ClusterReference, doc("The cluster to back up.", rule("self == oldSelf", "it cannot be changed"))
    ]
    store: Annotated[StoreName, doc("Where to.", rule("self == oldSelf", "it cannot be changed"))]
    deletion_policy: Annotated[
        Literal["Retain", "Delete"], doc("What becomes of the files when this resource is deleted.")
    ] = "Retain"


class RestoreTestResult(Model, frozen=True, kw_only=True):
    backup: Annotated[str, doc("The DatabaseBackup.")]
    phase: Annotated[Literal["Running", "Passed", "Failed"], doc("Running, Passed or Failed.")]
    message: Annotated[str, doc("How far it is, or how it ended.")] = ""
    started_at: Annotated[str, doc("When it began.")]
    finished_at: Annotated[str, doc("When it ended.")] = ""
    seconds: Annotated[int, doc("How long the restore and its checks took.")] = 0


class BackupStatus(Model, frozen=True, kw_only=True):
    phase: Annotated[
        Literal["Pending", "Running", "Succeeded", "Failed", "Expiring"] | None,
        doc("Pending, Running, Succeeded, Failed or Expiring."),
    ] = None
    message: Annotated[str, doc("What is awaited, how far it is, or how it ended.")] = ""
    id: Annotated[str, doc("Its name in the store.")] = ""
    cluster_id: Annotated[str, doc("The identity of the cluster.")] = field(default="", name="clusterID")
    store: Annotated[StoreSpec | None, doc("The store, as it was when the backup began.")] = None
    members: Annotated[dict[str, str], doc("The members that take it, each with the run of its pilot.")] = {}
    attempts: Annotated[int, doc("How often it has begun.")] = 0
    leftovers: Annotated[tuple[str, ...], doc("The IDs of failed attempts whose files are still there.")] = ()
    started_at: Annotated[str, doc("It holds all that was acknowledged before this time.")] = ""
    finished_at: Annotated[str, doc("When it ended.")] = ""
    size: Annotated[int, doc("Bytes of data.")] = 0
    uploaded: Annotated[int, doc("Bytes sent to the store, after compression and without what it had.")] = 0
    encrypted_to: Annotated[str, doc("The age recipient, whose identity is needed to restore it.")] = ""
    restore_test: Annotated[RestoreTestResult | None, doc("Its last restore test.")] = None

    @property
    def tested(self) -> str:
        """The phase of its last restore test, or ""."""
        return self.restore_test.phase if self.restore_test else ""

    @property
    def finished(self) -> bool:
        return self.phase not in (None, "Pending", "Running")


class DatabaseBackup(Model, frozen=True, kw_only=True):
    """One backup of a cluster. The store alone is enough to restore it."""

    metadata: Metadata
    spec: Annotated[BackupSpec, doc("What to back up.")]
    status: Annotated[BackupStatus, doc("How far it has come.")] = BackupStatus()


class Retention(Input, frozen=True, kw_only=True):
    count: Annotated[
        Annotated[int, doc("How many.", ge=1, le=1000)] | None,
        doc("The most good backups to keep. Default: 7, or with maxAge, any number."),
    ] = None
    max_age: Annotated[
        str,
        doc(
            "Backups that are older expire, such as 30d or 36h. The last good one stays, and so does the one "
            "that a binlog archive needs to reach that far back.",
            pattern=r"^[1-9][0-9]{0,4}(s|m|h|d)$",
            max_length=6,
        ),
    ] = ""

    @property
    def most(self) -> int | None:
        """How many good backups are kept, or None for any number."""
        return self.count or (None if self.max_age else DEFAULT_COUNT)

    @property
    def oldest(self) -> timedelta | None:
        return units.period(self.max_age) if self.max_age else None


class RestoreTest(RestoreCheck, frozen=True, kw_only=True):
    schedule: Annotated[
        str, doc("A cron line: when to test the latest backup. Default: after each backup.", max_length=128)
    ] = ""
    timeout: Annotated[str, doc("A test that takes longer fails.", pattern=units.PERIOD, max_length=8)] = "6h"
    resources: Annotated[
        Resources | None, doc("CPU and memory of the test's one member. Default: as the cluster's members.")
    ] = None
    storage_class_name: Annotated[
        str, doc("The StorageClass of its volume. Default: the cluster's.", max_length=253)
    ] = ""


class ScheduleSpec(Input, frozen=True, kw_only=True):
    cluster: Annotated[ClusterReference, doc("The cluster to back up.")]
    store: StoreName
    schedule: Annotated[str, doc("A cron line of five fields.", min_length=1, max_length=128)]
    time_zone: Annotated[str, doc("The zone of the schedule, such as Europe/Oslo.", max_length=64)] = "UTC"
    retention: Annotated[Retention, doc("Which of this schedule's backups are kept.")] = Retention()
    restore_test: Annotated[
        RestoreTest | None, doc("Prove backups, by restoring them into a throwaway cluster of one member.")
    ] = None
    suspend: Annotated[bool, doc("No backup or restore test is begun, and no backup expires.")] = False


class ScheduleStatus(Model, frozen=True, kw_only=True):
    observed_generation: Annotated[int, doc("The generation of the spec that this status describes.")] = 0
    last_schedule_time: Annotated[str, doc("The last time that was acted on.")] = ""
    next_schedule_time: Annotated[str, doc("The next one.")] = ""
    last_success: Annotated[str, doc("When its last good backup began.")] = ""
    last_proven: Annotated[str, doc("When its last backup that passed a restore test began.")] = ""
    last_restore_test: Annotated[RestoreTestResult | None, doc("Its last restore test that has ended.")] = (
        None
    )
    message: Annotated[str, doc("What is wrong, or awaited.")] = ""


class BackupSchedule(Model, frozen=True, kw_only=True):
    """Backups of a cluster at set times, of which the latest are kept."""

    metadata: Metadata
    spec: Annotated[ScheduleSpec, doc("What to back up, and when.")]
    status: Annotated[ScheduleStatus, doc("What it last did.")] = ScheduleStatus()


def restore_test_name(cluster: str) -> str:
    """Return the name of a cluster's throwaway cluster. It never varies, so that a cloud identity can admit it."""
    short = cluster if len(cluster) <= 23 else f"{cluster[:15]}{zlib.crc32(cluster.encode()):08x}"
    return f"{short}-restore-test"


def _name_within(limit: int) -> tuple[dict[str, str]]:
    """Return the CEL rule that limits the length of a resource's name."""
    return (
        rule(f"size(self.metadata.name) <= {limit}", f"metadata.name may have at most {limit} characters"),
    )


DEFINITIONS = (
    Definition(
        kind=STORE,
        short_name="bst",
        model=BackupStore,
        columns=(
            Column("URL", ".spec.url"),
            Column("Claim", ".spec.claim"),
            Column("Message", ".status.message"),
        ),
    ),
    Definition(
        kind=BACKUP,
        short_name="dbb",
        model=DatabaseBackup,
        rules=_name_within(MAX_NAME),
        columns=(
            Column("Cluster", ".spec.cluster.name"),
            Column("Store", ".spec.store"),
            Column("Phase", ".status.phase"),
            Column("Restore test", ".status.restoreTest.phase", wide=True),
            Column("Message", ".status.message"),
        ),
    ),
    Definition(
        kind=SCHEDULE,
        short_name="bsch",
        model=BackupSchedule,
        rules=_name_within(MAX_SCHEDULE_NAME),
        columns=(
            Column("Cluster", ".spec.cluster.name"),
            Column("Schedule", ".spec.schedule"),
            Column("Last success", ".status.lastSuccess"),
            Column("Last proven", ".status.lastProven", wide=True),
            Column("Next", ".status.nextScheduleTime"),
            Column("Message", ".status.message"),
        ),
    ),
)
