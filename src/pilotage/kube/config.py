"""Chooses the API server and the credentials for it, as kubectl does."""

import os
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.kube import connection


def load(given: str | None = None, context: str | None = None) -> connection.Connection:
    """Load the given kubeconfig, or else KUBECONFIG or ~/.kube/config, or else the pod's ServiceAccount."""
    names = [given] if given else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    if files := [file for name in names if (file := Path(name).expanduser()).is_file()]:
        from pilotage.kube import kubeconfig  # Its libraries take 5 MB, which an operator in a pod can save.

        return kubeconfig.connect(kubeconfig.select(files, context))
    if not given and "KUBERNETES_SERVICE_HOST" in os.environ:
        return connection.in_pod()
    raise Refusal(
        f"There is no kubeconfig at {' or '.join(names)}: give one with --kubeconfig, "
        "or run this inside `pilotage lab run --`."
    )
