"""No password or key of a test's Secrets may show in a log, an Event, a status, a command line or a bundle.

Logs are read from the nodes' own files, which are held open. So they outlive their pods, and need no node or API.
On another cluster, only the logs that the API still has at the end are searched, and no command line.
"""

import base64
import contextlib
import json
import re
import tarfile
import tempfile
import threading
from pathlib import Path
from urllib.parse import quote, quote_plus

import httpx2 as httpx

from pilotage.api import backup, federation, operation, pilot
from pilotage.cli.engines import DEFINITIONS
from pilotage.kube import kinds, secrets
from pilotage.kube.client import path
from pilotage.lab import layout
from tests.e2e.harness import elsewhere, kube

EVERY = 2.0
SHORTEST = 7  # Tests' wrong passwords, such as "wrong", are words that any log may have.
SECRET_KEYS = re.compile(r"password|secret|token|seed|key$", re.IGNORECASE)
CLUSTERS = [definition.kind for definition in DEFINITIONS]
OTHERS = (
    pilot.KIND,
    operation.KIND,
    backup.BACKUP,
    backup.STORE,
    backup.SCHEDULE,
    federation.RESOURCE,
    kinds.POD,
)
_bundled = set()  # The kinds of which this run has searched a bundle.


def forms(value):
    """Return the encodings in which a secret value might be written."""
    found = {
        value,
        base64.b64encode(value).rstrip(b"="),
        quote(value, "").encode(),
        quote_plus(value).encode(),
    }
    with contextlib.suppress(UnicodeDecodeError):
        found |= {
            json.dumps(value.decode(), ensure_ascii=escaped)[1:-1].encode() for escaped in (True, False)
        }
    return found | {line for line in value.splitlines() if len(line) >= 32 and not line.startswith(b"-----")}


def bundle(namespace, *words):
    """The files of `pilotage report`."""
    with tempfile.TemporaryDirectory() as folder:
        kube.pilotage("-n", namespace, "report", "--file", file := f"{folder}/report.tar.gz", *words)
        with tarfile.open(file) as archive:
            return {entry.name.partition("/")[2]: archive.extractfile(entry).read() for entry in archive}


class LeakWatcher:
    """Watches one namespace for leaked secrets, from its creation on."""

    def __init__(self, namespace):
        self._namespace, self._http = namespace, kube.http()
        self._over = threading.Event()
        self._lock = threading.Lock()
        self._logs, self._seen = {}, set()
        self.secrets = {}  # Every value that there has been, and where.
        self.texts = []  # Where, and what.
        for work in (
            lambda: self._follow(kinds.SECRET, self._note_secret),
            lambda: self._follow(pilot.KIND, lambda body: self._note_status(pilot.KIND, body)),
            self._patrol,
        ):
            threading.Thread(target=work, daemon=True).start()

    def _follow(self, kind, note):
        while not self._over.is_set():
            url, query = path(kind, self._namespace), {"watch": "1", "timeoutSeconds": "60"}
            with (
                contextlib.suppress(httpx.HTTPError, OSError, ValueError, KeyError),
                self._http.stream("GET", url, params=query, timeout=65) as response,
            ):
                rest = b""
                for chunk in response.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        note(json.loads(line)["object"])
            self._over.wait(0.5)

    def _note_secret(self, body):
        for key, value in secrets.values(body).items():
            if (SECRET_KEYS.search(key) or b"PRIVATE KEY" in value) and len(value) >= SHORTEST:
                self.secrets[value] = f"{key} of {body['metadata']['name']}"

    def _note_status(self, kind, body):
        status = json.dumps(body.get("status"), ensure_ascii=False).encode()
        self.texts.append((f"the status of {kind.name} {body['metadata']['name']}", status))

    def _patrol(self):
        while not self._over.wait(EVERY):
            self._look_at_nodes()

    def _look_at_nodes(self):
        if elsewhere.context:
            return
        with self._lock:
            if self._over.is_set():
                return
            for namespace in (self._namespace, kube.OPERATOR):
                with contextlib.suppress(OSError):  # A pod went just now. The next look has the others.
                    for file in layout.STATE.glob(f"*/log/pods/{namespace}_*/*/*.log"):
                        if (key := (file, file.stat().st_ino)) not in self._logs:  # Logs are rotated.
                            self._logs[key] = file.open("rb")
            for folder in Path("/proc").iterdir():
                with contextlib.suppress(OSError):
                    if folder.name.isdigit():
                        self._note_process(folder)

    def _note_process(self, folder):
        command = (folder / "cmdline").read_bytes()
        if (folder.name, command) not in self._seen:
            self._seen.add((folder.name, command))
            variables = (folder / "environ").read_bytes().split(b"\0")
            if f"PILOTAGE_NAMESPACE={self._namespace}".encode() in variables:
                self.texts.append((f"the arguments of {command.split(bytes(1))[0].decode()}", command))

    def look(self):
        """Inspect everything that is deleted with the namespace. A test may have left the API down."""
        self._look_at_nodes()
        with contextlib.suppress(httpx.HTTPError):
            for body in self._items(kinds.SECRET):
                self._note_secret(body)
            for event in self._items(kinds.EVENT):
                self.texts.append((f"the Event {event.get('reason')}", event.get("message", "").encode()))
            found = {kind: self._items(kind) for kind in (*CLUSTERS, *OTHERS)}
            for kind, bodies in found.items():
                for body in bodies:
                    self._note_status(kind, body)
            if elsewhere.context:
                self._read_logs([*found[kinds.POD], *kube.operator_pods()])
            running = {
                kind
                for kind in CLUSTERS
                for body in found[kind]
                if body.get("status", {}).get("readyReplicas")
            }
            if new := running - _bundled:
                _bundled.update(new)
                self.texts += [
                    (f"{name} of the bundle", text) for name, text in bundle(self._namespace).items()
                ]

    def _read_logs(self, pods):
        for pod in pods:
            namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
            for container in pod["spec"]["containers"]:
                log = kube.logs(namespace, name, container=container["name"])
                self.texts.append((f"the log of {name}", log.encode()))

    def _items(self, kind):
        return self._http.get(path(kind, self._namespace), timeout=10).raise_for_status().json()["items"]

    def end(self):
        """Returns what was found where, without the secrets themselves."""
        with self._lock:
            self._over.set()
            for (file, _), stream in self._logs.items():
                with stream:
                    self.texts.append((f"the log of {file.parts[-3].split('_')[1]}", stream.read()))
        texts = set(self.texts[:])
        whole = b"\n".join(text for _, text in texts)
        return sorted(
            {
                f"{origin} is in {place}"
                for value, origin in dict(self.secrets).items()
                for form in forms(value)
                if form in whole
                for place, text in texts
                if form in text
            }
        )
