"""A Site's credentials: the kubeconfig in its Secret, and the renewal of a token that `site join` put there."""

import base64
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from pilotage.api import stored, times
from pilotage.api.federation import KUBECONFIG
from pilotage.api.schema import Json
from pilotage.controller import clock
from pilotage.errors import Refusal
from pilotage.federation import kubeconfig
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube, path

GRANT = "pilotage.dev/grant"  # The annotation of a Site's Secret that holds its Grant.
FORMAT = 1
# The ServiceAccount that release 0.1 made for all Sites, with rights in every namespace and a permanent token.
LEGACY_ACCOUNT = "pilotage-hub"
# A token is renewed after a quarter of its life, or after this if that is sooner. What is then left of its life
# is how long the hub may be down.
LONGEST_USE = timedelta(hours=1)
SHORTEST_LIFE = timedelta(minutes=10)  # Kubernetes issues no token for less.


class Grant(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """What `site join` gave the hub on a site, and when the present token must be renewed."""

    format: int = FORMAT
    namespace: str  # The ServiceAccount's.
    account: str
    seconds: int  # The life that is asked for each token. A site may give less.
    namespaces: tuple[str, ...] = ()  # Those in which the account was bound.
    own_server: bool = False  # The kubeconfig's server was given, and not taken from a context.
    replaces_legacy: bool = False  # The Site used LEGACY_ACCOUNT before, which is still to be revoked.
    renew_at: str = ""  # By the hub's clock.
    expires_at: str = ""  # By the site's clock.

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"


class Credentials(msgspec.Struct, frozen=True, kw_only=True):
    """The content of a Site's Secret. Without a `grant`, the hub never changes it."""

    content: bytes = b""  # The kubeconfig.
    version: str = ""  # The Secret's resourceVersion.
    token: str = ""
    grant: Grant | None = None
    unreadable: str = ""  # Why the Secret's Grant cannot be read.

    def __repr__(self) -> str:
        return f"Credentials(version={self.version!r})"

    @property
    def legacy(self) -> bool:
        """Whether the token is the permanent one of LEGACY_ACCOUNT."""
        claims = _claims(self.token)
        return claims.sub.endswith(f":{LEGACY_ACCOUNT}") and claims.exp is None

    @property
    def due(self) -> bool:
        """Whether it is time to renew the token, or that time was set by a clock that is far ahead."""
        now = clock.now()
        latest = times.text(now + 2 * LONGEST_USE)
        return self.grant is not None and not times.text(now) < self.grant.renew_at <= latest

    def continues(self, earlier: "Credentials") -> bool:
        """Return whether a connection that was made from `earlier` can go on, with at most a new token."""
        if self.grant and earlier.grant and self.grant.user == earlier.grant.user:
            return self.content == earlier.with_token(self.token)
        return (self.content, self.grant) == (earlier.content, earlier.grant)

    def with_token(self, token: str) -> bytes:
        return self.content.replace(self.token.encode(), token.encode())


def read(secret: Json | None) -> Credentials:
    """Decode a Site's Secret.

    Its Grant counts only while the token is an expiring one of that account, so a kubeconfig that a user has
    put in its place is left alone.
    """
    if not secret:
        return Credentials()
    metadata, content = secret["metadata"], secrets.values(secret).get(KUBECONFIG, b"")
    found = Credentials(content=content, version=metadata["resourceVersion"], token=kubeconfig.token(content))
    if not (text := metadata.get("annotations", {}).get(GRANT)):
        return found
    try:
        grant = stored.decode(text, Grant, FORMAT, f"The annotation {GRANT} of the Secret {metadata['name']}")
    except Refusal as refusal:
        return replace(found, unreadable=str(refusal))
    claims = _claims(found.token)
    return replace(found, grant=grant) if claims.sub == grant.user and claims.exp else found


def secret_fields(content: bytes | str, grant: Grant, **metadata: str) -> Json:
    """Return the fields of a Site's Secret that hold this kubeconfig and Grant."""
    annotations = {GRANT: msgspec.json.encode(grant).decode()}
    return {"metadata": {**metadata, "annotations": annotations}, "data": secrets.data({KUBECONFIG: content})}


async def request_token(site: Kube, grant: Grant) -> tuple[str, Grant]:
    """Get a new token from the site, and return it with the Grant that has its times."""
    body = {
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"expirationSeconds": grant.seconds},
    }
    url = path(kinds.SERVICE_ACCOUNT, grant.namespace, grant.account, "token")
    answer = await site.request_json("POST", url, body)
    status, now = answer["status"], clock.now()
    life = max(times.parse(status["expirationTimestamp"]) - now, SHORTEST_LIFE)  # The clocks may differ.
    renew_at = times.text(now + min(life / 4, timedelta(seconds=grant.seconds) / 4, LONGEST_USE))
    return status["token"], replace(grant, renew_at=renew_at, expires_at=status["expirationTimestamp"])


async def renew(hub: Kube, home: str, name: str, site: Kube, old: Credentials) -> Json:
    """Put a new token in the Secret `home/name`, unless that has changed since it was read, and return it."""
    assert old.grant
    token, grant = await request_token(site, old.grant)
    change = secret_fields(old.with_token(token), grant, resourceVersion=old.version)
    return await hub.patch(kinds.SECRET, home, name, change)


class _Claims(msgspec.Struct):
    sub: str = ""
    exp: int | None = None


def _claims(token: str) -> _Claims:
    """Return what a JWT says of itself, unverified. Any other token says nothing."""
    try:
        _, payload, _ = token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=_Claims)
    except (ValueError, msgspec.DecodeError):
        return _Claims()
