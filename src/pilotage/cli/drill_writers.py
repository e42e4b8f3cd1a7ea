"""The temporary pod of a drill, and the conversation with the writers in it."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from subprocess import PIPE

from pilotage.api.schema import Json
from pilotage.cli.clusters import Found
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
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr

    async def answer(self) -> Json:
        line = await self._stdout.readline()
        answer: Json = json.loads(line) if line else {"error": last_words(await self._stderr.read())}
        if "error" in answer:
            raise Refusal(printable(f"The drill's writers failed: {answer['error']}."))
        return answer

    async def step(self) -> Json:
        self._stdin.write(b"\n")
        return await self.answer()

    async def close(self) -> None:
        self._stdin.close()
        try:
            _, complaint = await asyncio.wait_for(self._process.communicate(), CLEANUP_SECONDS)
        except TimeoutError:
            self._process.kill()
            await self._process.wait()
            say(f"The writers did not end, so data named {ledger.PREFIX}* may be left")
        else:
            if self._process.returncode and complaint:
                say(last_words(complaint))


def last_words(stderr: bytes) -> str:
    """A remote program's last line, without the one that kubectl adds."""
    lines = stderr.decode(errors="replace").strip().splitlines()
    own = [line for line in lines if not line.startswith("command terminated with")]
    return (own or lines or ["it ended without a word"])[-1].rstrip(".")


@contextlib.asynccontextmanager
async def running(session: Session, cluster: Found, body: Json) -> AsyncIterator[Writers]:
    """Writers that have been writing for a moment."""
    name = body["metadata"]["name"]
    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback(session.kube.delete, kinds.POD, cluster.namespace, name, now=True)
        await session.kube.create(kinds.POD, body)
        await _started(session.kube, cluster.namespace, name)
        command = cluster.engine.client.writers(CREDENTIALS)
        argv = session.kubectl("exec", name, "--stdin", "--quiet", "--container=writers", "--", *command)
        # In a session of its own, Ctrl-C spares kubectl, through which the writers are told to clean up.
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True, limit=1 << 22
        )
        writers = Writers(process)
        cleanup.push_async_callback(writers.close)
        await writers.answer()
        yield writers


def pod(cluster: Found, name: str, victim: Json, *, apart: bool, seconds: int) -> Json:
    """`apart` insists on another node than the victim's, which is otherwise only preferred."""
    model, client = victim["spec"], cluster.engine.client
    container = {
        "name": "writers",
        "image": model["initContainers"][0]["image"],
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
        "affinity": {"nodeAffinity": _away_from(model["nodeName"], apart)},
        "containers": [container],
        "volumes": [
            {"name": "credentials", "secret": {"secretName": client.credentials(cluster.model, None)}}
        ],
    }
    inherited = {
        key: model[key] for key in ("imagePullSecrets", "tolerations", "nodeSelector") if key in model
    }
    metadata = {"name": name, "namespace": cluster.namespace, "labels": {"pilotage.dev/drill": cluster.name}}
    return {"metadata": metadata, "spec": spec | inherited}


def _away_from(node: str, required: bool) -> Json:
    term = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]}]}
    if required:
        return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}


async def _started(kube: Kube, namespace: str, name: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while (found := await kube.get(kinds.POD, namespace, name) or {}).get("status", {}).get(
        "phase"
    ) != "Running":
        if not found or found["status"]["phase"] == "Failed" or time.monotonic() > deadline:
            cause = (pods.obstacle(found) or "it is still starting") if found else "it was deleted"
            raise Refusal(f"The drill's pod did not start ({cause}), so no fault was injected.")
        await asyncio.sleep(0.2)
