"""The Secrets that hold the logins of a cluster's users, one for each user."""

import base64
import hmac
from secrets import token_bytes
from urllib.parse import quote

from pilotage.api.cluster import SecretKey
from pilotage.api.reasons import Reason
from pilotage.cluster.engine import Blueprint, Credential
from pilotage.cluster.naming import Naming
from pilotage.cluster.writer import Clash, Writer
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets

BINDING = "servicebinding.io/"
MAX_PASSWORD_BYTES = 256


async def ensure_users(
    writer: Writer, blueprint: Blueprint, trusted: bytes, seed: bytes | None = None
) -> list[Wait]:
    """Write every user's Secret, and delete those of users that were removed.

    Returns a wait for each Secret that could not be written; one user's problem holds up no other.
    """
    waits = []
    for credential in blueprint.credentials:
        try:
            await _ensure_user(writer, blueprint, credential, trusted, seed)
        except Clash as clash:
            waits.append(Wait(Reason.NAME_CLASH, str(clash)))
        except Refusal as refusal:
            waits.append(
                Wait(
                    Reason.SECRET_UNUSABLE,
                    f"The user {credential.username!r} has no usable password. {refusal}",
                )
            )
    if not waits:  # Otherwise a renamed user's old Secret might go while its password is still in force.
        await _prune(writer, blueprint)
    return waits


async def _prune(writer: Writer, blueprint: Blueprint) -> None:
    """Delete the cluster's credential Secrets that the blueprint no longer names."""
    wanted = {credential.secret for credential in blueprint.credentials}
    wanted |= {credential.source.name for credential in blueprint.credentials if credential.source}
    for name, body in list(writer.caches.get(kinds.SECRET, writer.naming.key).items()):
        ours = writer.naming.selector.items() <= body["metadata"]["labels"].items()
        if ours and body.get("type", "").startswith(BINDING) and name not in wanted:
            await writer.kube.delete(
                kinds.SECRET, writer.naming.key.namespace, name, uid=body["metadata"]["uid"]
            )


async def _ensure_user(
    writer: Writer, blueprint: Blueprint, credential: Credential, trusted: bytes, seed: bytes | None
) -> None:
    """Write one user's Secret. A generated password is kept once it exists."""
    old = secrets.values(await writer.find(kinds.SECRET, credential.secret))
    if credential.source:
        password = await _given_password(writer, credential.source)
    else:
        password = _checked_password(
            old.get("password") or generated(seed, credential.username), credential.secret
        )
    binding = blueprint.binding or blueprint.scheme
    values: dict[str, bytes | str] = {
        "type": binding,
        "provider": "pilotage",
        "host": writer.naming.host(credential.service),
        "port": str(blueprint.port),
        "username": credential.username,
        "password": password,
        "database": credential.database,
        "uri": uri(writer.naming, blueprint, credential, password),
        "ca.crt": trusted,
        **credential.extra,
    }
    metadata = writer.naming.retained(credential.secret)
    await writer.ensure(
        kinds.SECRET, {"metadata": metadata, "type": BINDING + binding, "data": secrets.data(values)}
    )


def uri(naming: Naming, blueprint: Blueprint, credential: Credential, password: str) -> str:
    """Return the connection URI, with the login in it."""
    login = f"{quote(credential.username, '')}:{quote(password, '')}"
    host = naming.host(credential.service)
    return f"{blueprint.scheme}://{login}@{host}:{blueprint.port}/{quote(credential.database, '')}"


def generated(seed: bytes | None, user: str) -> bytes:
    """Return a password for a user: derived from `seed` if there is one, and otherwise random.

    It is safe in a URI and a shell, and meets any password policy.
    """
    raw = hmac.digest(seed or token_bytes(32), user.encode(), "sha256")
    return b"Pw1-" + base64.urlsafe_b64encode(raw[:21])


def _checked_password(value: bytes, secret: str) -> str:
    try:
        password = value.decode()
    except UnicodeDecodeError:
        password = ""
    if not password or "\0" in password or len(value) > MAX_PASSWORD_BYTES:
        raise Refusal(
            f"The password in the Secret {secret} must be 1 to {MAX_PASSWORD_BYTES} bytes of UTF-8, without NUL."
        )
    return password


async def _given_password(writer: Writer, source: SecretKey) -> str:
    values = await read_secret(writer, source.name)
    if source.key not in values:
        raise Refusal(f"The Secret {source.name} has no key {source.key}.")
    return _checked_password(values[source.key], source.name)


async def read_secret(writer: Writer, name: str) -> dict[str, bytes]:
    """Return the values of a Secret that the user owns, or raise Refusal. No cache has it, so it is fetched."""
    body = await writer.kube.get(kinds.SECRET, writer.naming.key.namespace, name)
    if not body:
        raise Refusal(f"The Secret {name} does not exist: create it.")
    return secrets.values(body)
