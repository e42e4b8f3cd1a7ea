"""The results of a reconciliation that takes no action."""

from msgspec import Struct


class Done(Struct, frozen=True):
    """The cluster is as its spec says."""

    remark: str = ""


class Wait(Struct, frozen=True):
    """`message` says what is awaited, and what a person can do. It must not change while nothing else does."""

    reason: str
    message: str
