"""Reads kubeconfig files, and turns one of their contexts into a connection."""

import asyncio
import base64
import contextlib
import json
import math
import os
import ssl
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import yaml
from lightkube.config import models
from lightkube.config.client_adapter import verify_cluster
from lightkube.config.kubeconfig import KubeConfig, SingleConfig, to_mapping
from lightkube.config.models import User, UserExec
from lightkube.core.exceptions import ConfigError
from yarl import URL

from pilotage.api.schema import Json
from pilotage.errors import Refusal
from pilotage.kube.connection import (
    TOKEN_FILE_PERIOD,
    Authorize,
    Connection,
    token_file,
    verifying_as_kubectl,
)


class Cluster(models.Cluster):
    """A kubeconfig's cluster, with the fields that lightkube leaves out."""

    server_name: str = msgspec.field(name="tls-server-name", default="")
    proxy: str = msgspec.field(name="proxy-url", default="")


def select(files: Sequence[Path], context: str | None = None) -> SingleConfig:
    """Merge the files, and return the named context or else the current one."""
    names = " or ".join(map(str, files))
    try:
        config = _merged(files).get(context)
    except yaml.YAMLError as error:  # Its text would quote the file, which holds credentials.
        raise Refusal(f"The kubeconfig {names} is not valid YAML.") from error
    except (ConfigError, KeyError, TypeError, AttributeError, OSError, ValueError) as error:
        raise Refusal(f"The kubeconfig {names} cannot be used: {error}.") from error
    assert config
    return config


def _merged(files: Sequence[Path]) -> KubeConfig:
    """Merge kubeconfig files. The first file to define a name wins."""
    merged = KubeConfig(clusters={}, contexts={})
    for file in reversed(files):
        part = parse(yaml.safe_load(file.read_bytes()) or {})
        _resolve_paths(part, file.absolute().parent)
        merged.clusters |= part.clusters
        merged.contexts |= part.contexts
        merged.users |= part.users
        merged.current_context = part.current_context or merged.current_context
    return merged


def parse(content: Json) -> KubeConfig:
    """Decode the content of one kubeconfig."""
    given = {key: _without_nulls(value) for key, value in content.items() if value}
    content = {"clusters": [], "contexts": []} | given
    config = KubeConfig.from_dict(content)
    config.clusters = to_mapping(content["clusters"], "cluster", Cluster)
    return config


def _without_nulls(value: Any) -> Any:
    """Leave out every key that has no value, which kubectl reads as not set."""
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return [_without_nulls(child) for child in value] if isinstance(value, list) else value


def _resolve_paths(config: KubeConfig, folder: Path) -> None:
    """Make every path absolute, starting from the folder of the file that has it."""

    def resolved(path: str | None) -> str | None:
        return str(folder / path) if path else None

    for cluster in config.clusters.values():
        cluster.certificate_auth = resolved(cluster.certificate_auth)
    for user in config.users.values():
        user.client_cert, user.client_key = resolved(user.client_cert), resolved(user.client_key)
        user.token_file = resolved(user.token_file)
        if user.exec and os.sep in user.exec.command:  # A bare name is looked for on the PATH.
            user.exec.command = str(folder / user.exec.command)


def connect(config: SingleConfig) -> Connection:
    """Return the connection of a context. Raises OSError or ValueError if its certificates cannot be read."""
    cluster, user = config.cluster, config.user or User()
    assert isinstance(cluster, Cluster)
    tls = verifying_as_kubectl(verify_cluster(cluster, user, config.abs_file))
    server_name = cluster.server_name if cluster.server.startswith("https:") else ""
    return Connection(
        server=cluster.server,
        namespace=config.namespace,
        tls=tls,
        authorize=_authorize(user, tls),
        server_name=server_name or None,
        proxy=_proxy(cluster),
        renew_after=TOKEN_FILE_PERIOD if user.token_file else math.inf,
    )


def _proxy(cluster: Cluster) -> str | None:
    """Return the cluster's proxy, if it has one. A refusal does not quote it, since it may hold a password."""
    if not cluster.proxy:
        return None
    with contextlib.suppress(ValueError):
        if (url := URL(cluster.proxy)).host and url.scheme in ("http", "https"):
            return cluster.proxy
    raise Refusal(
        "The kubeconfig's proxy-url must be an http or https URL. "
        "For a SOCKS proxy, run `kubectl proxy`, and use a kubeconfig with the server that it prints."
    )


def _authorize(user: User, tls: ssl.SSLContext) -> Authorize | None:
    if user.token_file:
        return token_file(Path(user.token_file))
    if user.token:
        return partial(_constant, f"Bearer {user.token.strip()}")
    if user.exec:
        return partial(_run_plugin, user.exec, tls)
    if user.username and user.password:
        return partial(
            _constant, f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
        )
    if user.auth_provider:
        raise Refusal(
            "The kubeconfig's user has an auth-provider, which is not supported: use an exec plugin."
        )
    return None


async def _constant(header: str) -> str:
    return header


async def _run_plugin(plugin: UserExec, tls: ssl.SSLContext) -> str:
    """Get a token from a credential plugin, or a certificate, which goes into `tls`.

    Its stderr is the user's, as with kubectl, for login prompts.
    """
    info = {"apiVersion": plugin.apiVersion, "kind": "ExecCredential", "spec": {"interactive": False}}
    variables = {variable.name: variable.value for variable in plugin.env or ()}
    process = await asyncio.create_subprocess_exec(
        plugin.command,
        *(plugin.args or ()),
        env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": json.dumps(info)},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    if process.returncode:
        raise OSError(f"the credential plugin {plugin.command} exited with status {process.returncode}")
    try:
        status = json.loads(output)["status"]
        if certificate := status.get("clientCertificateData"):
            with tempfile.NamedTemporaryFile("w") as file:  # Only its owner can read it. `ssl` needs a path.
                file.write(f"{certificate}\n{status['clientKeyData']}")
                file.flush()
                tls.load_cert_chain(file.name)
            if not status.get("token"):
                return ""
        return f"Bearer {status['token']}"
    except (ValueError, LookupError, TypeError, AttributeError, ssl.SSLError):
        raise OSError(f"the credential plugin {plugin.command} gave no token or usable certificate") from None
