"""The lab, for the command line, the demo, tests and benchmarks."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, host
from pilotage.lab import layout, lifetime, processes

ACTIONS = ("cut", "heal", "crash", "boot")
TARGETS = (*layout.NODES, "api")
# The mount is private to the command, which then takes the shell's place, with its streams and status.
ENTER = f'mount --bind {layout.RESOLV_CONF} /etc/resolv.conf && exec "$@"'


def up(extras: Sequence[str] = (), operator: bool = True) -> None:
    """Start the lab, or undo every fault in the running one; then install the operator from this code."""
    from pilotage.lab import bringup, images, s3

    if unknown := [name for name in extras if name not in images.EXTRAS]:
        raise Refusal(f"The lab has no extra named {unknown[0]!r}: choose from {', '.join(images.EXTRAS)}.")
    host.architecture()
    host.require_root("The lab")
    host.require_extra()
    image = _bring_up_from_inside(extras, operator) if inside() else bringup.bring_up(extras, operator)
    store = command(["kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-"])
    if subprocess.run(store, input=s3.manifests(), text=True, stdout=subprocess.DEVNULL).returncode:
        raise Refusal("The lab is up, but its S3 server could not be started.")
    if operator:
        host.say("Installing the operator")
        install = command([sys.executable, "-m", "pilotage", "install", "--image", image])
        if subprocess.run(install, stdin=subprocess.DEVNULL, stdout=2).returncode:
            raise Refusal("The lab is up, but the operator could not be installed.")
    host.run(
        *command(
            ["kubectl", "-n", s3.NAMESPACE, "rollout", "status", f"deployment/{s3.NAME}", "--timeout=300s"]
        )
    )


def down() -> None:
    """End the lab and remove its volumes. It is no error if none is running."""
    host.require_root("The lab")
    with cache.locked(layout.LOCK):
        lifetime.stop()


def running() -> bool:
    return lifetime.hub() is not None


def inside() -> bool:
    """Whether this process is in the network of the running lab."""
    hub = lifetime.hub()
    return hub is not None and processes.network(hub) == processes.network(os.getpid())


def command(argv: Sequence[str]) -> list[str]:
    """An argv that runs `argv` in the lab's network, with its DNS, kubeconfig and clients."""
    enter = ["nsenter", f"--target={lifetime.require_hub()}", "--net", "unshare", "--mount"]
    settings = [f"{name}={value}" for name, value in environment(os.environ).items()]
    return ["env", *settings, *enter, "sh", "-c", ENTER, "pilotage lab run", *argv]


def environment(current: Mapping[str, str]) -> dict[str, str]:
    """The variables that differ inside the lab."""
    path = [str(layout.CLIENTS), *current.get("PATH", host.SYSTEM_PATH).split(":")]
    path += [str(Path(sys.executable).parent), *host.SYSTEM_PATH.split(":")]
    # No proxy can be reached from the lab.
    direct = [layout.HUB, layout.SERVICES, layout.PODS, ".svc", ".cluster.local"]
    exempt = (current.get("no_proxy") or current.get("NO_PROXY") or "localhost").split(",")
    no_proxy = ",".join(dict.fromkeys([*exempt, *direct]))
    return {
        "KUBECONFIG": str(layout.KUBECONFIG),
        "PATH": ":".join(dict.fromkeys(path)),
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }


def fault(action: str, target: str) -> None:
    """Cut, heal, crash or boot a node or `api`. Only `boot api` waits for Kubernetes to answer."""
    if action not in ACTIONS:
        raise Refusal(f"There is no fault named {action!r}: choose from {', '.join(ACTIONS)}.")
    if target not in TARGETS:
        raise Refusal(f"The lab has nothing named {target!r}: choose from {', '.join(TARGETS)}.")
    lifetime.require_hub()
    lifetime.order(action, target)


def volume_path(volume_name: str) -> Path:
    """The folder of a PersistentVolume."""
    return layout.VOLUMES / volume_name


def logs() -> Path:
    """The folder with the logs of the running lab's components, or else of the last lab's."""
    return layout.LOGS.resolve() if running() else cache.root() / "lab" / layout.LOGS.name


def _bring_up_from_inside(extras: Sequence[str], operator: bool) -> str:
    """Downloads need the host's network and resolver."""
    outside = ["nsenter", f"--target={lifetime.launcher()}", "--net", "--mount"]
    program = ["env", f"--chdir={Path.cwd()}", sys.executable, "-m", "pilotage.lab.bringup"]
    done = subprocess.run([*outside, *program, str(operator), *extras], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Refusal(done.stdout.strip() or "The lab could not be brought up.")
    return done.stdout.strip()
