"""What an engine gives the loop. Every method is a pure function of its arguments."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from pilotage.api.cluster import PodTemplate, Resources, SecretKey, Service, Storage
from pilotage.api.schema import Definition, Json, Kind, Problem
from pilotage.cluster.actions import Outcome
from pilotage.cluster.view import C, Member, T, View
from pilotage.controller.result import Wait


class Server(Struct, frozen=True, kw_only=True):
    """The database container: a stock image, with the pilot as its command."""

    container: str
    image: str
    pilot: str  # The module to run.
    user: int
    data: str  # Where the volume is mounted.
    port: int
    scratch: tuple[str, ...] = ()  # Other folders that it writes to.
    repository: str = ""  # Of the stock image.

    def pulled(self, registry: str) -> str:
        """A private registry stands in for the stock image's own, and for no other."""
        if not registry or not self.image.startswith(f"{self.repository}:"):
            return self.image
        return f"{registry.rstrip('/')}/{self.image.partition('/')[2]}"


class Pool(Struct, frozen=True, kw_only=True):
    name: str
    set_name: str
    replicas: int  # How many members there must be for now, which in a shrink is more than the spec says.
    server: Server
    storage: Storage
    resources: Resources
    template: PodTemplate
    labels: dict[str, str] = {}  # More of them, for the pods.
    source: str = ""  # The pool's spec, kept on its StatefulSet for when the pool is taken out of the list.
    claims: tuple[str, ...] = ()  # Of BackupStores.

    @property
    def members(self) -> list[str]:
        return [f"{self.set_name}-{ordinal}" for ordinal in range(self.replicas)]


class Endpoint(Struct, frozen=True, kw_only=True):
    """A Service for clients."""

    name: str
    options: Service
    selector: dict[str, str] | None  # More labels to select by. None leaves the selector to the pilots.


class Credential(Struct, frozen=True, kw_only=True):
    """A Secret by the Service Binding convention."""

    secret: str
    username: str
    service: str
    database: str = ""
    source: SecretKey | None = None  # Of the password. Without it, one is generated.
    extra: dict[str, str] = {}  # More keys that the engine's clients need.
    internal: bool = False  # The pilots' own, with which they set every password, this one too.


class Blueprint(Struct, frozen=True, kw_only=True):
    """The objects that a cluster is made of."""

    pools: tuple[Pool, ...]
    port: int
    scheme: str
    binding: str = ""  # The type of the credentials, where it is not the scheme.
    endpoints: tuple[Endpoint, ...]
    credentials: tuple[Credential, ...] = ()
    files: dict[str, str] = {}  # For the ConfigMap.
    records: tuple[tuple[Kind, Json], ...] = ()  # Created once and retained. From then on, see the engine.
    shared: tuple[tuple[Kind, str], ...] = ()  # What the pilots may watch and patch, beside their Pilots.
    readable: tuple[str, ...] = ()  # The user's own Secrets that they may read.
    version: str
    two_passwords: bool = False  # The server can take an old password beside a new one.
    accounts_from: str = ""  # Where its accounts are set, if not here.

    def pool(self, name: str) -> Pool:
        return next(pool for pool in self.pools if pool.name == name)


class Assessment(Struct, frozen=True, kw_only=True):
    unready: Wait | None  # Why clients are not served.
    well: bool  # Every member is. Only then can one be spared.
    formed: bool  # It has served before.
    roles: Mapping[str, str]  # The role label of each pod.
    status: Json = {}  # The engine's own fields.
    conditions: Mapping[str, tuple[bool, Wait]] = {}  # And its own conditions.


def once(decode: Callable[[View[C]], T]) -> Callable[[View[C]], T]:
    """A pass asks about one view many times, so an engine decodes only the latest, and once."""
    last: list[tuple[View[C], T]] = []

    def decoded(view: View[C]) -> T:
        if not last or last[0][0] is not view:
            last[:] = [(view, decode(view))]
        return last[0][1]

    return decoded


class Engine(Protocol[C]):
    name: str
    definition: Definition

    def problems(self, cluster: C) -> list[Problem]:
        """What is wrong in the resource itself. With any, nothing is changed."""

    def blueprint(self, view: View[C]) -> Blueprint: ...

    def orders(self, view: View[C], member: Member) -> Json:
        """A pilot's orders. Those that an `Order` changes are carried over from the Pilot as it is."""

    def next_action(self, view: View[C]) -> Outcome: ...

    def assess(self, view: View[C]) -> Assessment: ...
