"""The DatabaseOperation resource: something to do to a cluster, once."""

from typing import Annotated, Literal

from pilotage.api import units
from pilotage.api.meta import Metadata
from pilotage.api.schema import API_VERSION, Column, Definition, Input, Kind, Model, doc, rule

KIND = Kind(API_VERSION, "DatabaseOperation", "databaseoperations")
VERBS = ("switchover", "restart", "replace", "recover", "promote", "rotate")

Phase = Literal["Pending", "Running", "Succeeded", "Failed"]


class ClusterReference(Input, frozen=True, kw_only=True):
    kind: Annotated[
        Literal["MySQLCluster", "ElasticsearchCluster", "OpenSearchCluster", "CassandraCluster"],
        doc("The cluster's kind."),
    ]
    name: Annotated[str, doc("The cluster's name, in this namespace.", min_length=1, max_length=63)]


class Subject(Input, frozen=True, kw_only=True):
    kind: Annotated[
        Literal[
            "MySQLCluster",
            "ElasticsearchCluster",
            "OpenSearchCluster",
            "CassandraCluster",
            "FederatedResource",
        ],
        doc("The cluster's kind."),
    ]
    name: Annotated[str, doc("The cluster's name, in this namespace.", min_length=1, max_length=63)]


class Promote(Input, frozen=True, kw_only=True):
    lossless: Annotated[bool, doc("Wait until the source is read-only, and all that it holds is here.")] = (
        False
    )
    epoch: Annotated[int | None, doc("Fail unless replicaOf has this epoch.")] = None


class Switchover(Input, frozen=True, kw_only=True):
    to: Annotated[
        str,
        doc(
            "The pod to make primary, or a FederatedResource's site. Default: any healthy replica.",
            max_length=63,
        ),
    ] = ""


class Restart(Input, frozen=True, kw_only=True):
    pass


class Replace(Input, frozen=True, kw_only=True):
    member: Annotated[
        str,
        doc("The pod, or a FederatedResource's site, whose data is deleted.", min_length=1, max_length=63),
    ]


class Recover(Input, frozen=True, kw_only=True):
    accept_data_loss: Annotated[
        bool, doc("Without this, the operation only reports what each member holds.")
    ] = False
    to: Annotated[str, doc("The pod to go on from. Default: the one that holds most.", max_length=63)] = ""


class Rotate(Input, frozen=True, kw_only=True):
    passwords: Annotated[
        bool, doc("Renew every generated password. The default, if nothing else is named.")
    ] = False
    users: Annotated[
        tuple[Annotated[str, doc("A user's name.", min_length=1, max_length=32)], ...],
        doc("Renew the passwords of only these.", max_length=256),
    ] = ()
    certificates: Annotated[bool, doc("Renew the members' certificate and its key.")] = False
    authority: Annotated[bool, doc("Replace the cluster's CA, and with it the certificate.")] = False
    overlap: Annotated[
        str,
        doc(
            "How long clients have to read their Secret again: before the servers go over to a new CA, "
            "and before MySQL drops an old password.",
            pattern=units.PERIOD,
            max_length=8,
        ),
    ] = "2m"

    @property
    def includes_passwords(self) -> bool:
        """Whether passwords are renewed: they are asked for, or nothing else is."""
        return bool(self.passwords or self.users or not (self.certificates or self.authority))


class OperationSpec(Input, frozen=True, kw_only=True):
    cluster: Annotated[Subject, doc("The cluster to act on.")]
    switchover: Annotated[Switchover | None, doc("Move the primary, losing nothing.")] = None
    restart: Annotated[Restart | None, doc("Restart every member in turn.")] = None
    replace: Annotated[Replace | None, doc("Give a member a new volume, filled from the others.")] = None
    recover: Annotated[Recover | None, doc("Force a primary or a master where no election can be safe.")] = (
        None
    )
    promote: Annotated[Promote | None, doc("Stop following a source, and take writes.")] = None
    rotate: Annotated[Rotate | None, doc("Renew passwords, certificates or the CA, with no restart.")] = None

    @property
    def verbs(self) -> list[str]:
        """The operations that are set. A valid spec has exactly one."""
        return [verb for verb in VERBS if getattr(self, verb) is not None]


class OperationStatus(Model, frozen=True, kw_only=True):
    phase: Annotated[Phase | None, doc("Pending, Running, Succeeded or Failed.")] = None
    message: Annotated[str, doc("What is awaited, or how the operation ended.")] = ""
    started_at: Annotated[str, doc("When it began to run.")] = ""
    finished_at: Annotated[str, doc("When it ended.")] = ""
    intent: Annotated[dict[str, str], doc("What it set out to change, so that it never acts twice.")] = {}

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class DatabaseOperation(Model, frozen=True, kw_only=True):
    """Something to do to a cluster. It runs once for its name, and stays as a record."""

    metadata: Metadata
    spec: Annotated[
        OperationSpec,
        doc(
            "What to do. It cannot be changed.",
            rule("self == oldSelf", "an operation cannot be changed; create another"),
            rule(
                f"[{', '.join(f'has(self.{verb})' for verb in VERBS)}].filter(given, given).size() == 1",
                f"give exactly one of {', '.join(VERBS)}",
            ),
        ),
    ]
    status: Annotated[OperationStatus, doc("How far it has come.")] = OperationStatus()


DEFINITION = Definition(
    kind=KIND,
    short_name="dbop",
    model=DatabaseOperation,
    columns=(
        Column("Cluster", ".spec.cluster.name"),
        Column("Phase", ".status.phase"),
        Column("Message", ".status.message"),
    ),
)
