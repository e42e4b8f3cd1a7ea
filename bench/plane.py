"""A Kubernetes of its own inside the lab, with no scheduler and no node, and an operator that is a plain process."""

import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2 as httpx
import yaml

from pilotage.api.pod import METRICS_PORT
from pilotage.kube.connection import SERVICE_ACCOUNT
from pilotage.lab import components, layout
from pilotage.telemetry import scrapes
from tests.e2e.harness import kube, processes
from tests.e2e.harness.kube import until

PORT, ETCD = 7443, "http://127.0.0.1:2479"
ACCOUNT = f"system:serviceaccount:{kube.OPERATOR}:pilotage"
# All that the operator asks, but for its watches and its own Lease.
AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "verbs": ["watch"]},
        {"level": "None", "namespaces": [kube.OPERATOR]},
        {"level": "Metadata", "users": [ACCOUNT]},
    ],
}


@contextlib.contextmanager
def running(log, *argv):
    with log.open("ab") as file:
        process = subprocess.Popen(list(map(str, argv)), stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def plane(python):
    """Run a separate control plane, to which the harness and kubectl go within the context.

    `python` is the argv of an interpreter, whose `pilotage` is installed there.
    """
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site, admin = layout.FIRST, folder / "admin"
        config = yaml.safe_load(site.kubeconfig.read_text())
        for cluster in config["clusters"]:
            cluster["cluster"]["server"] = f"https://{site.address}:{PORT}"
        admin.write_text(json.dumps(config))
        os.environ["KUBECONFIG"] = str(admin)
        (folder / "audit.json").write_text(json.dumps(AUDIT))

        def start(argv, **flags):
            given = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
            kept = [
                word for word in argv if not any(word.split("=")[0] == flag.split("=")[0] for flag in given)
            ]
            stack.enter_context(
                running(folder / f"{argv[0]}.log", layout.TOOLS / "bin" / argv[0], *kept[1:], *given)
            )

        start(
            components.ETCD,
            data_dir=folder / "etcd",
            listen_client_urls=ETCD,
            advertise_client_urls=ETCD,
            listen_peer_urls="http://127.0.0.1:2480",
        )
        start(
            components.api_server(site),
            etcd_servers=ETCD,
            secure_port=PORT,
            service_cluster_ip_range="10.240.0.0/16",
            audit_policy_file=folder / "audit.json",
            audit_log_path=folder / "audit.log",
            audit_log_maxsize=4000,
        )
        until(_ready, "the API server")
        start(components.controller_manager(site), kubeconfig=admin, controllers="statefulset,serviceaccount")
        manifests = kube.run(*python, "-m", "pilotage", "install", "--print").stdout
        kube.kubectl("apply", "--server-side", "-f-", stdin=manifests)
        kube.kubectl("wait", "crd", "--all", "--for=condition=Established")
        _write_service_account(folder, config["clusters"][0]["cluster"])
        yield folder


def _write_service_account(folder, cluster):
    """Write the files that the kubelet gives to the operator's pod, under `folder`/run."""
    account = folder / SERVICE_ACCOUNT.relative_to("/var")
    account.mkdir(parents=True)
    token = kube.kubectl("-n", kube.OPERATOR, "create", "token", "pilotage", "--duration=12h").stdout
    (account / "token").write_text(token)
    (account / "namespace").write_text(kube.OPERATOR)
    (account / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))


def _as_in_a_pod(folder):
    """Return a prefix that runs a command with those files and a pod's variables, and with no kubeconfig."""
    mounted = "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var/run && exec "$@"', folder / "run"
    server = f"KUBERNETES_SERVICE_HOST={layout.FIRST.address}", f"KUBERNETES_SERVICE_PORT={PORT}"
    return *mounted, "env", f"KUBECONFIG={os.devnull}", *server


def _ready():
    with contextlib.suppress(httpx.TransportError):
        return kube.http().get("/readyz").is_success


class Operator:
    def __init__(self, folder, process):
        self._folder, self._proc = folder, Path(f"/proc/{process.pid}")
        self._audit = (folder / "audit.log").open()
        self._audit.seek(0, os.SEEK_END)

    @classmethod
    @contextlib.contextmanager
    def started(cls, folder, python):
        log = folder / "operator.log"
        log.unlink(missing_ok=True)
        command = *_as_in_a_pod(folder), *python, "-m", "pilotage", "operator"
        with running(log, *command) as process:
            operator = cls(folder, process)
            until(lambda: "Leading" in log.read_text(), log.read_text, every=0.02)
            yield operator
            process.terminate()
            assert process.wait(60) == 0, log.read_text()[-2000:]

    @property
    def cpu(self):
        """The CPU seconds that the operator has used."""
        return sum(map(int, processes.stat(self._proc)[11:13])) / os.sysconf("SC_CLK_TCK")

    @property
    def peak(self):
        """The operator's peak resident memory, in megabytes."""
        return int(re.search(r"VmHWM:\s*(\d+)", (self._proc / "status").read_text())[1]) * 1024 / 1e6

    def scrape(self):
        """Return how many seconds a scrape of the operator's metrics takes."""
        time.sleep(scrapes.CACHE_SECONDS)
        answer = httpx.get(f"http://127.0.0.1:{METRICS_PORT}/metrics", timeout=60, trust_env=False)
        return answer.raise_for_status().elapsed.total_seconds()

    def requests(self):
        """Its reads and writes since the last call, as the API server recorded them."""
        verbs = [json.loads(line)["verb"] for line in self._audit if line.endswith("\n")]
        reads = sum(verb in ("get", "list") for verb in verbs)
        return reads, len(verbs) - reads

    def settle(self, quiet=3.0):
        """Returns the moment since which it has used almost no CPU."""
        since, used = time.monotonic(), self.cpu
        while time.monotonic() < since + quiet:
            time.sleep(0.1)
            if self.cpu > used + 0.03:
                since, used = time.monotonic(), self.cpu
        return since
