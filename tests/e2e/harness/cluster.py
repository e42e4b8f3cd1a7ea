"""One cluster on the lab, as a user sees it. An engine's subclass adds what its servers hold."""

import contextlib
import json
import socket
import uuid
from pathlib import Path

import msgspec
import yaml

from pilotage.api import meta, pilot
from pilotage.kube import kinds
from pilotage.lab import control
from tests.e2e.harness import elsewhere, kube, processes
from tests.e2e.harness.kube import until

EXAMPLES = Path(__file__).parents[3] / "examples"


class Cluster:
    definition = None  # The kind's.
    example = None  # The manifest that `apply` starts from.
    login_type = None
    report_type = None
    server_command = None  # Something that only the server's command line holds.

    def __init__(self, namespace, name=None):
        self.namespace = namespace
        self.name = name or yaml.safe_load(self.example.read_text())["metadata"]["name"]
        self.base = f"{self.name}-{self.infix}"
        self._logins = {}

    def apply(self, **spec):
        """Apply the example, with these fields in place of its own."""
        body = yaml.safe_load(self.example.read_text())
        body["metadata"]["name"] = self.name
        body["spec"] |= spec
        self.kubectl("apply", "-f-", stdin=json.dumps(body))
        return self

    def change(self, **spec):
        kube.patch(self.definition.kind, self.namespace, self.name, {"spec": spec})
        return self

    def touch(self):
        """Make the operator reconcile the cluster, with no change to its spec."""
        metadata = {"annotations": {"example.com/touched": uuid.uuid4().hex}}
        kube.patch(self.definition.kind, self.namespace, self.name, {"metadata": metadata})

    def kubectl(self, *words, **options):
        return kube.kubectl("-n", self.namespace, *words, **options)

    def pilotage(self, *words, **options):
        return kube.pilotage("-n", self.namespace, *words, **options)

    def get(self, kind, name):
        return kube.get(kind, self.namespace, name)

    @property
    def resource(self):
        return self.get(self.definition.kind, self.name)

    def condition(self, name):
        """Return a condition of the cluster. It is empty unless it is about the present spec."""
        body = self.resource
        for condition in body.get("status", {}).get("conditions", ()):
            if (
                condition["type"] == name
                and condition.get("observedGeneration") == body["metadata"]["generation"]
            ):
                return condition
        return {}

    def wait_for(self, reason, timeout=120):
        def reached():
            found = self.condition("Progressing")
            return found.get("reason") == reason and found

        return until(reached, lambda: f"{reason}: {self.condition('Progressing')}", timeout)["message"]

    def wait_healthy(self, timeout=150):
        """Wait until both the status and the servers are healthy, since a status can be a moment behind a fault."""

        def healthy():
            return self.condition("Healthy").get("status") == "True" and self.settled()

        until(healthy, lambda: f"Healthy: {self.condition('Healthy')}", timeout)
        return self

    def wait_until_reported_healthy(self, timeout):
        """Wait until the status and every pilot say so, with no connection to a server."""

        def healthy():
            pilots = self.pilots().values()
            return self.condition("Healthy").get("status") == "True" and all(
                status.get("healthy") for status in pilots
            )

        until(healthy, lambda: f"Healthy: {self.condition('Healthy')}", timeout, every=1)

    @property
    def infix(self):
        return self.definition.infix

    @property
    def status(self):
        return self.resource.get("status", {})

    def settled(self):
        """Whether the servers bear out a Healthy status."""
        return True

    def routed(self, suffix=""):
        """Say whether a Service takes connections.

        kube-proxy can be a second behind a pod that has become Ready.
        """
        service = self.get(kinds.SERVICE, self.base + suffix)["spec"]
        address = service["clusterIP"], service["ports"][0]["port"]
        with contextlib.suppress(OSError), socket.create_connection(address, 1):
            return True
        return False

    def pods(self):
        """Return the cluster's pods by name."""
        found = kube.items(kinds.POD, self.namespace, f"{meta.CLUSTER}={self.name}")
        return {pod["metadata"]["name"]: pod for pod in found}

    def pilots(self):
        """Return the status of each Pilot by name."""
        found = kube.items(pilot.KIND, self.namespace, f"{meta.CLUSTER}={self.name}")
        return {pilot["metadata"]["name"]: pilot.get("status", {}) for pilot in found}

    def pod(self, name):
        return self.get(kinds.POD, name)

    def pod_uids(self):
        return {name: pod["metadata"]["uid"] for name, pod in self.pods().items()}

    def address(self, name):
        return self.pod(name)["status"]["podIP"]

    def node(self, name):
        return self.pod(name)["spec"]["nodeName"]

    def pilot(self, name):
        return self.get(pilot.KIND, name).get("status", {})

    def report(self, name):
        return msgspec.convert(self.pilot(name).get("report", {}), self.report_type)

    def log(self, name):
        """Return a pod's log, with the pilot's lines as `LEVEL message` so that JSON's escapes hide nothing
        from a search.
        """
        return "\n".join(map(_plain, kube.logs(self.namespace, name).split("\n")))

    def events(self):
        """The reasons of the operator's Events, oldest first."""
        found = [
            event
            for event in kube.items(kinds.EVENT, self.namespace)
            if event["involvedObject"]["name"] == self.name
        ]
        return [
            event["reason"]
            for event in sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))
        ]

    def server_process(self, name):
        return processes.find("PILOTAGE_POD_UID", self.pod(name)["metadata"]["uid"], self.server_command)

    def pilot_process(self, name):
        return processes.find("PILOTAGE_POD_UID", self.pod(name)["metadata"]["uid"], ".pilot\0")

    def volume(self, name):
        elsewhere.require_lab()
        return control.volume_path(self.get(kinds.CLAIM, f"data-{name}")["spec"]["volumeName"])

    def login(self, secret="admin"):
        body = self.get(kinds.SECRET, f"{self.base}-{secret}")
        key = body["metadata"]["uid"], body["metadata"]["resourceVersion"]
        return self._logins.setdefault(key, self.login_type.from_secret(body))


def _plain(line):
    entry = json.loads(line) if line.startswith('{"time":') and line.endswith("}") else None
    return f"{entry['level'].upper()} {entry['message']} {entry.get('exception', '')}" if entry else line
