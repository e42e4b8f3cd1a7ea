"""The Pilot resource: the operator's orders to one member, and that member's report."""

from typing import Annotated

from msgspec import field

from pilotage.api.meta import Metadata
from pilotage.api.schema import API_VERSION, Column, Definition, Json, Kind, Model, doc

KIND = Kind(API_VERSION, "Pilot", "pilots")
DISK_STEPS = (80, 90, 95)  # The levels reported, in percent. At the last, a search node refuses writes.
DISK_FULL = 100


class SecretRevision(Model, frozen=True, kw_only=True):
    name: Annotated[str, doc("The Secret's name.")]
    revision: Annotated[str, doc("Changes when the Secret must be read again.")]


class VolumeOrders(Model, frozen=True, kw_only=True):
    measure: Annotated[bool, doc("Whether to report the volume's use.")] = False
    grown: Annotated[bool, doc("Whether the pool has grown, so that an empty volume may be too small.")] = (
        False
    )
    admitted: Annotated[str, doc("The UID of the pod that may then begin on an empty volume.")] = ""


class VolumeUse(Model, frozen=True, kw_only=True):
    size: Annotated[int, doc("The file system's size in bytes.")]
    used: Annotated[int, doc("The bytes that are not free, to within 1% of the size.")]
    hourly: Annotated[int, doc("The bytes that were being added in an hour, when `used` last changed.")] = 0


class PilotSpec(Model, frozen=True, kw_only=True):
    cluster_id: Annotated[str, doc("The cluster that the member belongs to.")] = field(name="clusterID")
    tls: Annotated[SecretRevision, doc("The member's certificates.")]
    orders: Annotated[Json, doc("What the member is to do, in its engine's terms.")] = {}
    volume: Annotated[VolumeOrders | None, doc("Set if the volume grows by itself, or once did.")] = None


class MemberProblems(Model, frozen=True, kw_only=True):
    disk: Annotated[int, doc("How full the volume is: 80, 90, 95 or 100 percent. Below that, 0.")] = 0
    disk_error: Annotated[str, doc("What the server said when it found no room.")] = ""
    crashes: Annotated[int, doc("Deaths of a server that had come up, from the third in a row.")] = 0
    crash: Annotated[str, doc("The cause of the last.")] = ""


class PilotStatus(Model, frozen=True, kw_only=True):
    pod_uid: Annotated[str, doc("The pod that made this report.")] = field(default="", name="podUID")
    observed_generation: Annotated[int, doc("The orders that this report answers.")] = 0
    role: Annotated[str, doc("What the member is to its cluster.")] = ""
    state: Annotated[str, doc("What the member is doing or awaiting, as a code.")] = ""
    message: Annotated[str, doc("The same as a sentence.")] = ""
    version: Annotated[str, doc("The version of the running server.")] = ""
    healthy: Annotated[bool, doc("Whether the member does all that its role asks.")] = False
    failing: Annotated[bool, doc("Whether the server fails to start.")] = False
    report: Annotated[Json, doc("More facts, in the engine's terms.")] = {}
    backup: Annotated[Json, doc("How its jobs for backups and restores stand.")] = {}
    tls: Annotated[str, doc("The revision of the certificates that the server has taken up.")] = ""
    ailments: Annotated[
        MemberProblems | None, doc("Set while the volume is filling or the server keeps dying.")
    ] = None
    volume: Annotated[VolumeUse | None, doc("The volume's use, if the orders ask for it.")] = None


class Pilot(Model, frozen=True, kw_only=True):
    """One database server's orders and report. Pilotage writes it; people only read it."""

    metadata: Metadata
    spec: Annotated[PilotSpec, doc("Orders, from the operator.")]
    status: Annotated[PilotStatus, doc("The report, from the pilot.")] = PilotStatus()


DEFINITION = Definition(
    kind=KIND,
    short_name="plt",
    model=Pilot,
    user_editable=False,
    columns=(
        Column("Role", ".status.role"),
        Column("State", ".status.state"),
        Column("Version", ".status.version"),
        Column("Message", ".status.message", wide=True),
    ),
)
