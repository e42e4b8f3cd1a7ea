"""Run a drill's writers in a temporary pod, and talk to them through `kubectl exec`."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from subprocess import PIPE

from pilotage.api.schema import Json
from pilotage.cli import limit_ranges
from pilotage.cli.clusters import FoundCluster
from pilotage.cli.output import printable, say
from pilotage.cli.session import Session
from pilotage.client import ledger
from pilotage.errors import Refusal
from pilotage.install import deployment, pods
from pilotage.kube import kinds
from pilotage.kube.client import Kube

CREDENTIALS = "/credentials"
START_SECONDS = 90
CLEANUP_SECONDS = 30


class Writers:
    """The connection to the writers. A newline starts their next step, and they answer with a line of JSON."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin = process.stdin
        self._stdout = process.stdout
        self._stderr = process.stderr

    async def answer(self) -> Json:
        """Read the next answer. Raises Refusal if the writers failed."""
        line = await self._stdout.readline()
        answer: Json = json.loads(line) if line else {"error": last_error_line(await self._stderr.read())}
        if "error" in answer:
            raise Refusal(printable(f"The drill's writers failed: {answer['error']}."))
        return answer

    async def step(self) -> Json:
        """Tell the writers to take their next step, and return their answer."""
        self._stdin.write(b"\n")
        return await self.answer()

    async def close(self) -> None:
        """Close the writers' stdin, which tells them to clean up, and wait for them to end."""
        self._stdin.close()
        try:
            _, stderr = await asyncio.wait_for(self._process.communicate(), CLEANUP_SECONDS)
        except TimeoutError:
            self._process.kill()
            await self._process.wait()
            say(f"The writers did not end, so data named {ledger.PREFIX}* may be left")
        else:
            if self._process.returncode and stderr:
                say(last_error_line(stderr))


def last_error_line(stderr: bytes) -> str:
    """Return the last line of a remote program's stderr, without the one that kubectl adds."""
    lines = stderr.decode(errors="replace").strip().splitlines()
    own = [line for line in lines if not line.startswith("command terminated with")]
    return (own or lines or ["it exited with no message"])[-1].rstrip(".")


@contextlib.asynccontextmanager
async def running(session: Session, cluster: FoundCluster, body: Json) -> AsyncIterator[Writers]:
    """Create the pod `body`, and yield its writers once they are writing. Delete the pod on exit."""
    name = body["metadata"]["name"]
    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback(session.kube.delete, kinds.POD, cluster.namespace, name, now=True)
        spec = await limit_ranges.fitted(session.kube, cluster.namespace, body["spec"])
        await session.kube.create(kinds.POD, body | {"spec": spec})
        await _wait_until_running(session.kube, cluster.namespace, name)
        command = cluster.engine.client.writers(CREDENTIALS)
        argv = session.kubectl("exec", name, "--stdin", "--quiet", "--container=writers", "--", *command)
        # Its own session shields kubectl from Ctrl-C, so that the writers can still be told to clean up.
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True, limit=1 << 22
        )
        writers = Writers(process)
        cleanup.push_async_callback(writers.close)
        await writers.answer()
        yield writers


def pod(cluster: FoundCluster, name: str, victim: Json, *, apart: bool, seconds: int) -> Json:
    """Build the writers' pod, which ends by itself after `seconds`.

    It prefers another node than the victim's. With `apart`, it requires one.
    """
    victim_spec = victim["spec"]
    client = cluster.engine.client
    container = {
        "name": "writers",
        "image": next(entry["image"] for entry in victim_spec["initContainers"] if entry["name"] == "pilot"),
        "imagePullPolicy": "IfNotPresent",
        "command": [client.writers(CREDENTIALS)[0], "-I", "-S", "-c", f"import time; time.sleep({seconds})"],
        "env": [{"name": "USER", "value": "pilotage"}],
        "resources": {
            "requests": {"cpu": "100m", "memory": "64Mi"},
            "limits": {"cpu": "1", "memory": "256Mi"},
        },
        "securityContext": deployment.RESTRICTED,
        "volumeMounts": [{"name": "credentials", "mountPath": CREDENTIALS, "readOnly": True}],
    }
    spec = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": seconds,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "affinity": {"nodeAffinity": _away_from(victim_spec["nodeName"], apart)},
        "containers": [container],
        "volumes": [
            {"name": "credentials", "secret": {"secretName": client.credentials(cluster.model, None)}}
        ],
    }
    inherited = {
        key: victim_spec[key]
        for key in ("imagePullSecrets", "tolerations", "nodeSelector")
        if key in victim_spec
    }
    metadata = {"name": name, "namespace": cluster.namespace, "labels": {"pilotage.dev/drill": cluster.name}}
    return {"metadata": metadata, "spec": spec | inherited}


def _away_from(node: str, required: bool) -> Json:
    term = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]}]}
    if required:
        return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}


async def _wait_until_running(kube: Kube, namespace: str, name: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        found = await kube.get(kinds.POD, namespace, name)
        if not found:
            cause = "it was deleted"
            break
        phase = found["status"]["phase"]
        if phase == "Running":
            return
        if phase == "Failed" or time.monotonic() > deadline:
            cause = pods.obstacle(found) or "it is still starting"
            break
        await asyncio.sleep(0.2)
    raise Refusal(f"The drill's pod did not start ({cause}), so no fault was injected.")
