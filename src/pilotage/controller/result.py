"""The outcomes of a reconciliation that takes no action."""

from msgspec import Struct


class Done(Struct, frozen=True):
    """The resource is as its spec says. `remark` is added to the message of its conditions."""

    remark: str = ""
    awaiting: str = ""  # Says what waits for a maintenance window. The resource is Healthy meanwhile.


class Wait(Struct, frozen=True):
    """Nothing can be done for now. `reason` and `message` go into the resource's conditions.

    `message` says what is awaited, and what a person can do. It must not change while nothing else does, since
    each change is a write to the status.
    """

    reason: str
    message: str
