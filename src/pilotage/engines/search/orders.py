"""The orders that the operator gives a search pilot, and the report that the pilot gives back."""

from pilotage.api.backup import StoreSpec
from pilotage.api.pilot import SecretRevision
from pilotage.api.restore import Restore
from pilotage.api.schema import Json, Model
from pilotage.api.search import Grant, Plugin, RemoteCluster, RoleMapping, SecureSettings

Settings = dict[str, str | tuple[str, ...]]

GREEN, YELLOW, RED = "green", "yellow", "red"


class Setup(Model, frozen=True, kw_only=True):
    """What a server is started with. Each member has its own, so that a bad one reaches one member."""

    revision: str = ""
    roles: tuple[str, ...] = ()
    settings: Settings = {}
    plugins: tuple[Plugin, ...] = ()


# Steering and Load are never empty: server-side apply leaves a null for a map that loses all its keys.
class Steering(Model, frozen=True, kw_only=True, omit_defaults=False):
    """Temporary cluster-wide settings for drains and restarts. The elected master's pilot applies them."""

    serial: int = 0  # Of the record that this came from.
    draining: tuple[str, ...] = ()  # The members to move all shards off.
    unvoted: str = ""  # The master to take out of the voting configuration.
    hold: bool = False  # Leave replicas where they are, for a restart.


class Account(Model, frozen=True, kw_only=True):
    """A user that the server should have, and the Secret with its password."""

    name: str
    secret: SecretRevision
    grants: tuple[Grant, ...] = ()
    roles: tuple[str, ...] = ()


class Reform(Model, frozen=True, kw_only=True):
    """One member's part in a forced recovery. See `operator/recovery.py`."""

    id: str  # Of the recovery.
    former: str  # The UUID of the cluster that lost its quorum.
    lead: bool = (
        False  # Form the new cluster. The others leave the former one once the new UUID is on record.
    )


class Orders(Model, frozen=True, kw_only=True):
    """What one pilot should do: the `orders` in its Pilot's spec."""

    flavour: str = ""
    setup: Setup = Setup()
    restart: bool = False  # Restart the server, if it was started with another setup or keystore.
    overrides: Settings = {}  # For a master: to set for the whole cluster, until every server starts with them.
    zone: str = ""  # Empty until the pod has a node.
    uuid: str = ""
    bootstrap: tuple[str, ...] = ()  # The first masters, while there is no UUID.
    seeds: tuple[str, ...] = ()  # The masters' addresses, which DNS is slower to learn.
    steering: Steering = Steering()
    accounts: tuple[Account, ...] = ()
    role_mappings: tuple[RoleMapping, ...] = ()  # For a master.
    security_config: Json = {}  # For a master.
    secure_settings: tuple[SecureSettings, ...] = ()
    reform: Reform | None = None
    remotes: tuple[RemoteCluster, ...] = ()
    stores: tuple[StoreSpec, ...] = ()  # Those whose keys the server needs.
    restoring: bool = False  # No client may be served yet.
    restore: Restore | None = None  # For a master, once it can begin.


class Load(Model, frozen=True, kw_only=True, omit_defaults=False):
    """The shard copies on one search node."""

    shards: int = 0  # Including those that are moving to it.
    sole: int = 0  # Those with no started copy elsewhere.
    exposed: str = ""  # The index of one such shard, if that index should have replicas.
    stuck: str = ""  # Why a drain cannot end.


class Survey(Model, frozen=True, kw_only=True):
    """The cluster as its elected master saw it, after the steering of `serial` took effect."""

    serial: int
    health: str
    nodes: dict[str, str]  # The pod UID of each node that has joined.
    quiet: bool = False  # No missing copy is recovering, or about to.
    cause: str = ""  # Why health is not green.
    loads: dict[str, Load] = {}  # Of every node, in a drain and while health is not green.
    unvoted: str = ""  # The master that is excluded, and no longer votes.
    refusal: str = ""  # Why the steering is not in effect.


class Overridden(Model, frozen=True, kw_only=True):
    """The elected master's answer to `Orders.overrides`."""

    asked: Settings = {}
    refused: tuple[str, ...] = ()  # Those that the server takes only when it starts.


class Report(Model, frozen=True, kw_only=True):
    """What one pilot knows: the `report` in its Pilot's status."""

    setup: str = ""  # The revision that the server was started with.
    started_with: Setup | None = None  # That setup.
    overridden: Overridden | None = None
    up: bool = False  # This run of the server has joined the cluster.
    uuid: str = ""
    master: str = ""
    survey: Survey | None = None
    accepted: tuple[int, int] | None = None  # With no master: the term and version of its last cluster state.
    reformed: str = ""  # The ID of the recovery that its volume has been through.
    pending: str = ""  # Why an account, a remote cluster or the like is not as ordered.
    keystore_stale: bool = False  # A secure setting has changed that the server reads only when it starts.
    keystore_problem: str = ""  # Why the secure settings cannot be read.
    unlocked: bool = False  # This run of the server has been offered the stores' keys.
    restored: str = ""  # The ID of the backup that is fully restored.
