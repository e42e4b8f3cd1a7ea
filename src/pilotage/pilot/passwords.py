"""Reading a user's password from its Secret."""

from typing import NamedTuple

from pilotage.kube import kinds, secrets
from pilotage.pilot.run import PilotContext


class Password(NamedTuple):
    current: str
    previous: str  # From before a rotation, and so perhaps still in force. Empty if there is none.
    revision: str  # The Secret's resource version.


async def read_password(context: PilotContext, secret: str) -> Password | None:
    """Return the password in a Secret of the pod's namespace, or None if the Secret is missing or has none."""
    body = await context.kube.get(kinds.SECRET, context.environment.namespace, secret)
    values = secrets.values(body)
    if not body or not values.get("password"):
        return None
    previous = values.get(secrets.PREVIOUS_PASSWORD, b"")
    return Password(values["password"].decode(), previous.decode(), body["metadata"]["resourceVersion"])
