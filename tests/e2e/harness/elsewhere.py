"""Running on the cluster of `--context`, where the tests have no access to processes, volumes or nodes."""

import json
import os
from pathlib import Path

from pilotage.kube import kubeconfig

context = None  # None means the lab.


def use(name, folder):
    """Make this the current context of the tests, and of every program that they start.

    The first file of KUBECONFIG that has a current context wins, so the user's files are neither changed nor copied.
    """
    global context
    names = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [file.absolute() for listed in names if (file := Path(listed).expanduser()).is_file()]
    kubeconfig.select(files, name)
    first = Path(folder, "context")
    first.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": name}))
    os.environ["KUBECONFIG"] = os.pathsep.join(map(str, (first, *files)))
    context = name


def require_lab():
    assert not context, "this test needs the lab, so it must not be listed for --context in tests/parts.py"
