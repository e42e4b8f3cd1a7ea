"""Turns a BackupStore, its Secret and the pod's variables into the settings of obstore's client."""

import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path

from pilotage.api.backup import StoreSpec
from pilotage.errors import Refusal

CA = "ca.crt"
# The keys of a credentials Secret, and obstore's names for them. No other key is read, except CA.
CREDENTIALS = {
    "s3": {
        "AWS_ACCESS_KEY_ID": "access_key_id",
        "AWS_SECRET_ACCESS_KEY": "secret_access_key",
        "AWS_SESSION_TOKEN": "session_token",
    },
    "gs": {"GOOGLE_SERVICE_ACCOUNT_KEY": "service_account_key"},
    "az": {
        "AZURE_STORAGE_ACCOUNT_NAME": "account_name",
        "AZURE_STORAGE_ACCOUNT_KEY": "account_key",
        "AZURE_STORAGE_SAS_KEY": "sas_key",
    },
}
# Variables that give a pod credentials. A cloud's webhook sets them, only when the pod is created.
_IDENTITY_VARIABLES = {
    "s3": ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_ACCESS_KEY_ID"),
    "az": ("AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_SECRET", "AZURE_STORAGE_ACCOUNT_KEY"),
}


def scheme(spec: StoreSpec) -> str:
    """Return "s3", "gs" or "az", or "" for a claim."""
    return spec.url.partition(":")[0]


def region(spec: StoreSpec) -> str:
    """Return an S3 store's region: its own, or else the pod's, or else us-east-1."""
    return spec.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"


def config(spec: StoreSpec, secret: Mapping[str, bytes]) -> dict[str, str]:
    """Return the `config` of obstore's client. obstore takes what is not in it from the pod's variables."""
    names = CREDENTIALS[scheme(spec)]
    found = {name: secret[key].decode().strip() for key, name in names.items() if key in secret}
    found = {name: value for name, value in found.items() if value}
    if spec.credentials_secret and not found and secret.keys() != {CA}:
        raise Refusal(f"The Secret {spec.credentials_secret} has none of the keys {', '.join(names)}.")
    return {"s3": _s3, "gs": _gcs, "az": _azure}[scheme(spec)](spec, found)


def _s3(spec: StoreSpec, found: dict[str, str]) -> dict[str, str]:
    for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        if found and CREDENTIALS["s3"][key] not in found:
            raise Refusal(f"The Secret {spec.credentials_secret} lacks the key {key}.")
    if spec.endpoint:
        found["aws_endpoint_url_s3"] = spec.endpoint.rstrip("/")  # The pod's variable outranks `endpoint`.
    # A bucket with Object Lock refuses a PUT that has no checksum header.
    return found | {"region": region(spec), "checksum_algorithm": "SHA256"}


def _gcs(spec: StoreSpec, found: dict[str, str]) -> dict[str, str]:
    return found | ({"base_url": spec.endpoint.rstrip("/")} if spec.endpoint else {})


def _azure(spec: StoreSpec, found: dict[str, str]) -> dict[str, str]:
    if spec.endpoint:
        found["endpoint"] = spec.endpoint.rstrip("/")
    if "account_name" not in found:
        in_host = re.match(r"https?://([a-z0-9]+)\.(privatelink\.|z\d+\.)?blob\.", spec.endpoint)
        found["account_name"] = in_host[1] if in_host else os.environ.get("AZURE_STORAGE_ACCOUNT_NAME", "")
    if not found["account_name"]:
        raise Refusal(
            f"The store {spec.url} names no storage account: put AZURE_STORAGE_ACCOUNT_NAME in its "
            "credentialsSecret, or set its endpoint to the account's Blob service."
        )
    if "sas_key" in found and "account_key" not in found:
        found["credential_type"] = "sas_token"  # Otherwise the pod's workload identity would come first.
    if authority := os.environ.get("AZURE_AUTHORITY_HOST"):
        found["authority_host"] = authority.rstrip(
            "/"
        )  # The webhook ends it with a slash, and obstore adds one.
    return found


def trusted_roots(secret: Mapping[str, bytes]) -> bytes:
    """Return the CAs to trust, as PEM: the Secret's, and the pilot's own, since a database's image may have none.

    A store with a private CA still needs the public ones, for the service that gives an identity its tokens.
    """
    if CA in secret and b"-----BEGIN CERTIFICATE-----" not in secret[CA]:
        raise Refusal(f"The {CA} in the store's Secret holds no PEM certificate.")
    public = Path(ssl.get_default_verify_paths().cafile or os.devnull).read_bytes()
    return b"\n".join((secret.get(CA, b""), public)).strip()


def lacks_identity(spec: StoreSpec, secret: Mapping[str, bytes]) -> bool:
    """Return whether neither the Secret nor the pod has credentials, so that the node's are tried.

    GKE gives a pod its identity with no variable, so for GCS this is never known.
    """
    if scheme(spec) not in _IDENTITY_VARIABLES:
        return False
    keys = CREDENTIALS[scheme(spec)].keys() - {"AZURE_STORAGE_ACCOUNT_NAME"}
    return not any(map(secret.get, keys)) and not any(map(os.environ.get, _IDENTITY_VARIABLES[scheme(spec)]))
