"""Finding the API server and the credentials for it, as kubectl does."""

import json
import os
from pathlib import Path

import msgspec
import yaml
from lightkube.config.kubeconfig import KubeConfig, SingleConfig
from lightkube.config.models import NameValue, User
from lightkube.core.exceptions import ConfigError

from pilotage.errors import Refusal

_EXEC_V1 = "client.authentication.k8s.io/v1"


def load(kubeconfig: str | None = None, context: str | None = None) -> SingleConfig:
    """Load the given kubeconfig, or else KUBECONFIG or ~/.kube/config, or else the pod's ServiceAccount."""
    names = (
        [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    )
    files = [file for name in names if (file := Path(name).expanduser()).is_file()]
    try:
        if files:
            config = _merged(files).get(context)
        elif not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            config = KubeConfig.from_service_account().get()
        else:
            raise Refusal(
                f"There is no kubeconfig at {' or '.join(names)}: give one with --kubeconfig, "
                "or run this inside `pilotage lab run --`."
            )
    except yaml.YAMLError as error:  # Its text would quote the file, which holds credentials.
        raise Refusal(f"The kubeconfig {' or '.join(names)} is not valid YAML.") from error
    except (ConfigError, KeyError, TypeError, AttributeError, OSError, ValueError) as error:
        raise Refusal(f"The kubeconfig {' or '.join(names)} cannot be used: {error}.") from error
    assert config
    return config._replace(user=_with_exec_v1(config.user or User()))


def _merged(files: list[Path]) -> KubeConfig:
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


def _with_exec_v1(user: User) -> User:
    """Present a v1 exec plugin as v1beta1, whose answers read the same, because lightkube refuses v1."""
    if not user.exec or user.exec.apiVersion != _EXEC_V1:
        return user
    info = json.dumps({"apiVersion": _EXEC_V1, "kind": "ExecCredential", "spec": {"interactive": False}})
    env = [*(user.exec.env or []), NameValue("KUBERNETES_EXEC_INFO", info)]
    plugin = msgspec.structs.replace(user.exec, apiVersion=f"{_EXEC_V1}beta1", env=env)
    return msgspec.structs.replace(user, exec=plugin)
