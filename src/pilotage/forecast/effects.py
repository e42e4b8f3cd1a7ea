"""The things that happen to a cluster, as a forecast lists them. Their fields are keys of `diff -o json`."""

from enum import StrEnum

from msgspec import Struct


class Type(StrEnum):
    """What happens."""

    CREATE_VOLUME = "createVolume"
    GROW_VOLUME = "growVolume"
    DELETE_VOLUME = "deleteVolume"
    START = "start"
    STOP = "stop"
    RESTART = "restart"
    CONFIGURE = "configure"
    MOVE_PRIMARY = "movePrimary"
    ELECT_MASTER = "electMaster"
    CLONE = "clone"
    DRAIN = "drain"
    TASK = "task"
    UPGRADE = "upgrade"
    FOLLOW = "follow"
    RESTORE = "restore"
    ADD_USER = "addUser"
    DROP_USER = "dropUser"
    MOVE_SECRET = "moveSecret"


class Effect(Struct, frozen=True):
    """One thing that happens. `subject` is the member, user, version or source that it concerns."""

    type: Type
    subject: str
    message: str
    irreversible: bool = False
    pending: bool = False  # It would happen without the edit too.
    after: str = ""  # The reason of the wait that must end first, such as Paused.


class Hold(Struct, frozen=True):
    """A wait of the operator, with the reason and message that the cluster's conditions would have."""

    reason: str
    message: str
    pending: bool = False  # The cluster would wait for this without the edit too.
    until: str = ""  # When it ends by itself, as the wait for a maintenance window does.
