"""The lab's Kubernetes as someone with fewer rights."""

import contextlib
import json
import secrets
import tempfile

from tests.e2e.harness import kube
from tests.e2e.harness.kube import until


@contextlib.contextmanager
def kubeconfig(token):
    """The flag for a kubeconfig that has this token and nothing else."""
    config = json.loads(kube.kubectl("config", "view", "--raw", "--minify", "-ojson").stdout)
    config["users"][0]["user"] = {"token": token}
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(config, file)
        file.flush()
        yield f"--kubeconfig={file.name}"


@contextlib.contextmanager
def limited(namespace, resources):
    """Make the kubeconfig flag for a new account, which may only read these resources in the namespace."""
    name = f"reader-{secrets.token_hex(3)}"
    for words in (
        f"serviceaccount {name}",
        f"role {name} --verb=get,list --resource={resources}",
        f"rolebinding {name} --role={name} --serviceaccount={namespace}:{name}",
    ):
        kube.kubectl("-n", namespace, "create", *words.split())
    with kubeconfig(kube.kubectl("-n", namespace, "create", "token", name).stdout.strip()) as flag:
        asking = ("-n", namespace, flag, "auth", "can-i", "list", resources.partition(",")[0])
        until(lambda: kube.kubectl(*asking, check=False).returncode == 0, "the rights to apply")
        yield flag
