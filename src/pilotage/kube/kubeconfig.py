"""Reads kubeconfig files, and turns one of their contexts into a connection."""

import asyncio
import base64
import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import yaml
from lightkube.config.client_adapter import verify_cluster
from lightkube.config.kubeconfig import KubeConfig, SingleConfig
from lightkube.config.models import User, UserExec
from lightkube.core.exceptions import ConfigError

from pilotage.errors import Refusal
from pilotage.kube.connection import Authorize, Connection, token_file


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
    merged = KubeConfig(clusters={}, contexts={}, fname=files[0])
    for file in reversed(files):
        content = {key: value for key, value in (yaml.safe_load(file.read_bytes()) or {}).items() if value}
        part = KubeConfig.from_dict({"clusters": [], "contexts": []} | content)
        merged.clusters |= part.clusters
        merged.contexts |= part.contexts
        merged.users |= part.users
        merged.current_context = part.current_context or merged.current_context
    return merged


def connect(config: SingleConfig) -> Connection:
    """Return the connection of a context. Raises OSError or ValueError if its certificates cannot be read."""
    user = config.user or User()
    tls = verify_cluster(config.cluster, user, config.abs_file)
    return Connection(config.cluster.server, config.namespace, tls, _authorize(user))


def _authorize(user: User) -> Authorize | None:
    if user.token_file:
        return token_file(Path(user.token_file))
    if user.token:
        return partial(_constant, f"Bearer {user.token.strip()}")
    if user.exec:
        return partial(_run_plugin, user.exec)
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


async def _run_plugin(plugin: UserExec) -> str:
    """Get a token from a credential plugin. Its stderr is the user's, as with kubectl, for login prompts."""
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
        return f"Bearer {json.loads(output)['status']['token']}"
    except (ValueError, LookupError, TypeError):
        raise OSError(f"the credential plugin {plugin.command} gave no token") from None
