"""Lets the server's repository plugins use the pod's cloud identity.

A cloud's webhook mounts a token in the pod, and names its file in a variable. The servers let a plugin read only
below the configuration folder. So the pilot keeps a copy of the token there, and gives the server that path.
GKE needs nothing, since it has no token file.
"""

import os
from collections.abc import Collection
from pathlib import Path

from pilotage.engines.search.pilot import files

_AWS_TOKEN = "AWS_WEB_IDENTITY_TOKEN_FILE"
# Each variable, and the place of its token's copy. Elasticsearch looks for the first under this very name.
_TOKENS = {
    _AWS_TOKEN: "repository-s3/aws-web-identity-token-file",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "repository-s3/eks-pod-identity-token",
    "AZURE_FEDERATED_TOKEN_FILE": "repository-azure/azure-identity-token",
}


def _mounted() -> dict[str, Path]:
    """Return the token files that the pod has, by their variables."""
    named = {variable: Path(os.environ[variable]) for variable in _TOKENS if os.environ.get(variable)}
    return {variable: path for variable, path in named.items() if os.access(path, os.R_OK)}


def copy_tokens() -> None:
    """Copy the tokens that have changed. The kubelet renews them long before they expire."""
    for variable, path in _mounted().items():
        files.write(_TOKENS[variable], path.read_text())


def variables() -> dict[str, str]:
    """Return the variables that the server has in place of the pod's."""
    return {variable: str(files.CONFIG / _TOKENS[variable]) for variable in _mounted()}


def opensearch_settings(secure: Collection[str]) -> dict[str, object]:
    """Return the setting without which OpenSearch's S3 plugin ignores the variables, and uses the node's role.

    It would also outrank keys, so there is none if the `secure` settings give the default client some.
    """
    if _AWS_TOKEN not in _mounted() or "s3.client.default.access_key" in secure:
        return {}
    return {"s3.client.default.identity_token_file": str(files.CONFIG / _TOKENS[_AWS_TOKEN])}
