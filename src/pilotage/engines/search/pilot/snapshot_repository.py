"""Describes a BackupStore as the server's snapshot repository: its settings, and its credentials. No I/O."""

import hashlib
import hmac
from collections.abc import Mapping

from msgspec import Struct

from pilotage.api.backup import StoreSpec
from pilotage.api.pod import claim_path
from pilotage.api.schema import Json
from pilotage.backup.repository import client_settings
from pilotage.engines.search.flavours import ELASTICSEARCH, Flavour
from pilotage.errors import Refusal


class Cloud(Struct, frozen=True):
    """How the servers configure one kind of object store."""

    type: str
    bucket: str  # What its setting for the bucket is called.
    logins: tuple[dict[str, str], ...]  # Sets of the Secret's keys that the server takes, the best first.

    @property
    def plugin(self) -> str:
        return f"repository-{self.type}"


_AWS = {"AWS_ACCESS_KEY_ID": "access_key", "AWS_SECRET_ACCESS_KEY": "secret_key"}
_ACCOUNT = {"AZURE_STORAGE_ACCOUNT_NAME": "account"}
_CLOUDS = {
    "s3": Cloud("s3", "bucket", (_AWS | {"AWS_SESSION_TOKEN": "session_token"}, _AWS)),
    "gs": Cloud("gcs", "bucket", ({"GOOGLE_SERVICE_ACCOUNT_KEY": "credentials_file"},)),
    "az": Cloud(
        "azure",
        "container",
        (
            _ACCOUNT | {"AZURE_STORAGE_ACCOUNT_KEY": "key"},
            _ACCOUNT | {"AZURE_STORAGE_SAS_KEY": "sas_token"},
            _ACCOUNT,
        ),
    ),
}


def cloud(store: StoreSpec) -> Cloud | None:
    """Return the kind of object store, or None for a store on a claim."""
    return _CLOUDS.get(store.url.partition(":")[0])


class Client:
    """The server's named client for a store, with the keystore entries in `secure` and any CA in `authority`.

    It is named after its credentials, so that a node that has not loaded the present ones fails to verify the
    repository.
    """

    def __init__(self, flavour: Flavour, store: StoreSpec, secret: Mapping[str, bytes], salt: str) -> None:
        self.name = "default"
        self.secure: dict[str, bytes] = {}
        self.authority = secret.get(client_settings.CA, b"")
        if (
            not (kind := cloud(store))
            or not store.credentials_secret
            or secret.keys() == {client_settings.CA}
        ):
            return
        login = next((keys for keys in kind.logins if all(secret.get(key) for key in keys)), None)
        if not login:
            raise Refusal(f"The Secret {store.credentials_secret} needs {' and '.join(kind.logins[-1])}.")
        if login == _ACCOUNT and flavour is not ELASTICSEARCH:
            return  # OpenSearch uses an identity only for a client that is declared when it starts.
        values = {setting: secret[key].strip() for key, setting in login.items()}
        self.name = (
            f"pilotage_{hmac.new(salt.encode(), repr(values).encode(), hashlib.sha256).hexdigest()[:8]}"
        )
        self.secure = {f"{kind.type}.client.{self.name}.{key}": value for key, value in values.items()}


def definition(store: StoreSpec, folder: str, client: str, read_only: bool) -> Json:
    """Return the body that registers the repository in this folder of the store."""
    # By default OpenSearch 3 puts each shard under a hash at the top of the bucket, outside the store.
    settings: Json = {"compress": True, "readonly": read_only, "shard_path_type": "FIXED"}
    if not (kind := cloud(store)):
        return {
            "type": "fs",
            "settings": settings | {"location": f"{claim_path(store.claim)}/{folder}"},
        }
    bucket, *prefix = store.url.partition("://")[2].rstrip("/").split("/")
    settings |= {kind.bucket: bucket, "base_path": "/".join([*prefix, folder]), "client": client}
    if kind.type == "s3":
        settings["region"] = client_settings.region(store)
        if store.endpoint:
            protocol = store.endpoint.partition(":")[0]
            settings |= {
                "endpoint": store.endpoint.rstrip("/"),
                "protocol": protocol,
                "path_style_access": True,
            }
        if store.endpoint.startswith("https:"):
            # OpenSearch 3 would delete through a native client, which does not read Java's trust store.
            settings["s3_async_client_type"] = "netty"
    elif store.endpoint:
        raise Refusal(
            f"The store {store.url} has an endpoint, which a search cluster can use only with s3://."
        )
    return {"type": kind.type, "settings": settings}
