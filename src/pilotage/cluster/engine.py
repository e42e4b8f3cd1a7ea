"""The interface between the cluster controller and a database engine. Start at `Engine`, at the end.

The controller does all reading and writing of Kubernetes objects. An engine only decides: it is given a
`View` of one cluster, and returns the values that are defined here and in `actions`.

`Engine` is one of the parts that an engine provides. `docs/adding-an-engine.md` lists them all.
"""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from pilotage.api.cluster import PodTemplate, Resources, SecretKey, Service, Storage
from pilotage.api.schema import Definition, Json, Kind, Problem
from pilotage.cluster.actions import Outcome
from pilotage.cluster.revisions import Revision
from pilotage.cluster.view import C, Member, T, View
from pilotage.controller.result import Wait


class Server(Struct, frozen=True, kw_only=True):
    """The database container: a stock image, with the pilot as its command."""

    container: str
    image: str
    pilot: str  # The Python module of the engine's pilot, which is run with `python -m`.
    user: int  # The UID and GID, unless the platform assigns its own.
    data: str  # Where the volume is mounted.
    port: int
    member_ports: tuple[int, ...] = ()  # Those that only other members use. They bypass a service mesh.
    scratch: tuple[str, ...] = ()  # Other directories that the server writes to. Each gets an emptyDir.
    repository: str = ""  # The stock image's name, without its tag.
    probe_period: int = 1  # Seconds between readiness probes. A rolling restart waits for them.

    def pulled(self, registry: str) -> str:
        """Return the image to pull.

        A private `registry` replaces that of the stock image, but not of a user's own.
        """
        if not registry or not self.image.startswith(f"{self.repository}:"):
            return self.image
        return f"{registry.rstrip('/')}/{self.image.partition('/')[2]}"


class DiskPolicy(Struct, frozen=True, kw_only=True):
    """How much room a pool's servers need, for `storage.maxSize`. See `plan/growth.py`."""

    grow_at: int = 70  # The percentage in use at which a volume grows.
    backup_share: float = 1.0  # The part of a restored backup's bytes that one member comes to hold.


class Pool(Struct, frozen=True, kw_only=True):
    """A group of identical members, which becomes one StatefulSet."""

    name: str
    set_name: str  # The StatefulSet's name.
    replicas: int  # How many members there must be for now, which in a shrink is more than the spec says.
    server: Server
    storage: Storage
    resources: Resources
    template: PodTemplate
    labels: dict[str, str] = {}  # Extra labels for the pods.
    source: str = ""  # The pool's spec, kept on its StatefulSet for when the pool is taken out of the list.
    claims: tuple[str, ...] = ()  # The claims of BackupStores that the pods mount.
    disk: DiskPolicy = DiskPolicy()
    revisions: tuple[Revision, ...] = ()  # From `revisions.read`, so that an equal edit restarts nothing.

    @property
    def members(self) -> list[str]:
        """The names of the members, which are those of their pods."""
        return [f"{self.set_name}-{ordinal}" for ordinal in range(self.replicas)]


class Endpoint(Struct, frozen=True, kw_only=True):
    """A Service for clients."""

    name: str
    options: Service
    selector: (
        dict[str, str] | None
    )  # Labels to select by, beside the cluster's. None leaves the selector to the pilots.


class Credential(Struct, frozen=True, kw_only=True):
    """One user's login, which the controller keeps in a Secret that follows the Service Binding convention."""

    secret: str
    username: str
    service: str  # The Service whose address goes into the Secret.
    database: str = ""
    source: SecretKey | None = None  # The user's own Secret with the password. Without it, one is generated.
    extra: dict[str, str] = {}  # More keys that the engine's clients need.
    internal: bool = False  # The pilots log in with it to set every password, including this one.


class Blueprint(Struct, frozen=True, kw_only=True):
    """A description of the Kubernetes objects that a cluster should have. See `Engine.blueprint`."""

    pools: tuple[Pool, ...]
    port: int
    scheme: str  # Of the URI in each user's Secret.
    binding: str = ""  # The Service Binding type, if it differs from the scheme.
    endpoints: tuple[Endpoint, ...]
    credentials: tuple[Credential, ...] = ()
    files: dict[str, str] = {}  # The content of the cluster's ConfigMap.
    # Objects that are created if missing, and retained with the volumes. Only actions and pilots change them.
    records: tuple[tuple[Kind, Json], ...] = ()
    shared: tuple[tuple[Kind, str], ...] = ()  # What the pilots may watch and patch, beside their Pilots.
    readable: tuple[str, ...] = ()  # The user's own Secrets that the pilots may read.
    version: str  # The server version to run, from `versions.choose`.
    # The server speaks first, so a service mesh must not wait for the client to show its protocol.
    server_first: bool = False
    two_passwords: bool = False  # The server can take an old password beside a new one.
    accounts_from: str = ""  # Who sets the passwords, if this cluster does not. It is shown in messages.

    def pool(self, name: str) -> Pool:
        return next(pool for pool in self.pools if pool.name == name)


class Assessment(Struct, frozen=True, kw_only=True):
    """An engine's judgement of a cluster's health. See `Engine.assess`."""

    unready: Wait | None  # Why clients are not served, or None if they are.
    well: bool  # Every member is healthy.
    can_spare: bool | None = None  # One member may be evicted. By default, that is so only if all are well.
    formed: bool  # The cluster has served clients before.
    roles: Mapping[str, str]  # The role label of each pod.
    status: Json = {}  # The engine's own fields of the resource's status.
    conditions: Mapping[str, tuple[bool, Wait]] = {}  # Extra conditions by type: whether it holds, and why.
    deferred: tuple[str, ...] = ()  # What waits for the maintenance window. See `Rollout.deferred`.


def cached_per_view(decode: Callable[[View[C]], T]) -> Callable[[View[C]], T]:
    """Wrap a function of a view so that it remembers its result for the latest view.

    A reconciliation passes one view to several methods of the engine, and each would decode it again.
    """
    last: list[tuple[View[C], T]] = []

    def decoded(view: View[C]) -> T:
        if not last or last[0][0] is not view:
            last[:] = [(view, decode(view))]
        return last[0][1]

    return decoded


class Engine(Protocol[C]):
    """The cluster controller's side of one kind of database, whose resource has the model `C`.

    The same object also has the two methods of `backup.controller.policy.BackupPolicy`.

    Every method is a pure function: it does no I/O, reads no clock, and may be called many times in one
    reconciliation. What must be remembered goes into the cluster's record (`plan/records.py`) or its orders.

    A reconciliation asks for `problems`, applies the `blueprint` and the `orders`, carries out at most one
    `next_action`, and writes status from `assess`. A method that takes a view may raise `Refusal`, as for
    a record that it cannot read: the reconciliation ends there, and reports it with the reason `Refused`.
    """

    name: str  # Such as "mysql". It is the label pilotage.dev/engine of every object, so it can never change.
    definition: Definition  # The resource's kind and model, from which its CRD is generated.

    def problems(self, cluster: C) -> list[Problem]:
        """Return what is wrong in the resource itself, or an empty list if it is valid.

        With any problem, the cluster reports `InvalidSpec`, and `orders` and `next_action` are not called.
        Role labels, the disruption budget, certificate renewal and backups go on. So `blueprint` and
        `assess` must cope with an invalid spec. `pilotage check` prints the same problems.
        """

    def blueprint(self, view: View[C]) -> Blueprint:
        """Return the objects that the cluster should have now.

        The controller applies its Services, Secrets, ConfigMap and RBAC at once, and creates its missing
        records. The pools are only a description: a StatefulSet is created, resized or given a new
        revision when `next_action` returns a `SetPool` for it, and not before.
        """

    def orders(self, view: View[C], member: Member) -> Json:
        """Return all of one member's orders, which replace `spec.orders` of its Pilot.

        Keys whose value is None are left out. After any change, the member is not `healthy` until its pilot
        has answered, so the result must be stable. Keys that an `Order` action sets must be copied from the
        Pilot as it is (`member.ordered`), or the next reconciliation would undo the action.
        """

    def next_action(self, view: View[C]) -> Outcome:
        """Return the one next step towards the spec, or why there is none.

        - An `Action` is carried out and recorded in an Event, and the cluster is reconciled again at once.
          If it `actions.destroys` something, this method is first called again with uncached reads, and
          must return an equal action.
        - A `Wait` changes nothing. Its reason and message go into the conditions Healthy, which is false,
          and Progressing. The cluster is reconciled again when one of its objects changes.
        - `Done` says that the cluster matches its spec, and makes Healthy true.

        The operator may die after any write, so the step must follow from the view alone. `plan/` has the
        steps that engines share.
        """

    def assess(self, view: View[C]) -> Assessment:
        """Return how healthy the cluster is now, whatever `next_action` has yet to do.

        `unready` decides the Ready condition. With `well` and `formed`, it decides the phase. `can_spare` lets
        the disruption budget allow one eviction, where it otherwise allows none. It must not depend on anything
        that an eviction leaves as it is, such as a refused user. `roles` become the pods' role labels, by which
        Services can select.
        """
