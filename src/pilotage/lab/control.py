"""The lab's interface for the command line, the demo, tests and benchmarks."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, host
from pilotage.lab import images, layout, lifetime, processes, unusual

ACTIONS = ("cut", "heal", "crash", "boot")
# The mount is private to the command, which then takes the shell's place, with its streams and status.
ENTER = 'mount --bind "$1" /etc/resolv.conf && shift && exec "$@"'


def up(extras: Sequence[str] = (), operator: bool = True, sites: int = 1) -> None:
    """Start the lab, or undo every fault in the running one; then install the operator from this code."""
    from pilotage.lab import bringup, s3

    if unknown := [name for name in extras if name not in bringup.EXTRAS]:
        raise Refusal(f"The lab has no extra named {unknown[0]!r}: choose from {', '.join(bringup.EXTRAS)}.")
    if not 1 <= sites <= len(layout.SITES):
        raise Refusal(f"The lab can have 1 to {len(layout.SITES)} sites.")
    host.architecture()
    host.require_root("The lab")
    host.require_extra()
    bring_up = _bring_up_from_inside if inside() else bringup.bring_up
    image = bring_up(extras, operator, sites)
    store = command(["kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-"])
    if subprocess.run(store, input=s3.manifests(), text=True, stdout=subprocess.DEVNULL).returncode:
        raise Refusal("The lab is up, but its S3 server could not be started.")
    if operator:
        host.say("Installing the operator")
        sites_up = [site.name for site in layout.started()]
        with ThreadPoolExecutor() as pool:
            list(
                pool.map(lambda name: _pilotage(name, "install", "--image", image, "--replicas=1"), sites_up)
            )
        if len(sites_up) > 1:
            for name in sites_up:
                _pilotage(
                    layout.FIRST.name, "site", "join", name, "--site-context", name, "--namespaces", "default"
                )
    host.run(
        *command(
            ["kubectl", "-n", s3.NAMESPACE, "rollout", "status", f"deployment/{s3.NAME}", "--timeout=300s"]
        )
    )


def _pilotage(site: str, *words: str) -> None:
    """Run a `pilotage` command against one site."""
    argv = command([sys.executable, "-m", "pilotage", *words], site)
    if subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=2).returncode:
        raise Refusal(f"The lab is up, but `pilotage {words[0]}` failed on {site}.")


def down() -> None:
    """End the lab and remove its volumes. It is no error if none is running."""
    host.require_root("The lab")
    with cache.locked(layout.LOCK):
        lifetime.stop()


def running() -> bool:
    """Return whether a lab is running on this machine."""
    return lifetime.supervisor_pid() is not None


def inside() -> bool:
    """Return whether this process is in the network of the running lab."""
    supervisor = lifetime.supervisor_pid()
    return supervisor is not None and processes.network(supervisor) == processes.network(os.getpid())


def command(argv: Sequence[str], site: str = layout.FIRST.name) -> list[str]:
    """Return an argv that runs `argv` in the lab's network, with its clients and a site's DNS and kubeconfig."""
    enter = ["nsenter", f"--target={lifetime.require_supervisor()}", "--net", "unshare", "--mount"]
    if site not in (names := [started.name for started in layout.started()]):
        raise Refusal(
            f"The lab has no site {site!r}, only {', '.join(names)}: see `pilotage lab up --sites`."
        )
    chosen = layout.SITES[site]
    settings = [f"{name}={value}" for name, value in environment(os.environ, chosen).items()]
    return ["env", *settings, *enter, "sh", "-c", ENTER, "pilotage lab run", str(chosen.resolv_conf), *argv]


def environment(current: Mapping[str, str], site: layout.LabSite = layout.FIRST) -> dict[str, str]:
    """Return the environment variables that differ inside the lab."""
    path = [str(layout.CLIENTS), *current.get("PATH", host.SYSTEM_PATH).split(":")]
    path += [str(Path(sys.executable).parent), *host.SYSTEM_PATH.split(":")]
    # No proxy can be reached from the lab.
    direct = [
        network for site in layout.SITES.values() for network in (site.address, site.services, site.pods)
    ]
    direct += [".svc", ".cluster.local", f".{unusual.DOMAIN}"]
    exempt = (current.get("no_proxy") or current.get("NO_PROXY") or "localhost").split(",")
    no_proxy = ",".join(dict.fromkeys([*exempt, *direct]))
    return {
        "KUBECONFIG": str(site.kubeconfig),
        "PATH": ":".join(dict.fromkeys(path)),
        "PILOTAGE_MYSQL_VERSIONS": images.MYSQL_VERSION,  # The lab cannot pull another.
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }


def fault(action: str, target: str) -> None:
    """Cut, heal, crash or boot a node, a site or `api`, the first site's API server.

    Booting a site or `api` waits until the API server answers; nothing else waits for its effect.
    """
    if action not in ACTIONS:
        raise Refusal(f"There is no fault named {action!r}: choose from {', '.join(ACTIONS)}.")
    sites = layout.started() or [layout.FIRST]
    targets = [*(node.name for site in sites for node in site.nodes), "api", *(site.name for site in sites)]
    if target not in targets:
        raise Refusal(f"The lab has nothing named {target!r}: choose from {', '.join(targets)}.")
    lifetime.require_supervisor()
    lifetime.send_command(action, target)


def volume_path(volume_name: str) -> Path:
    """Return the folder of a PersistentVolume."""
    return layout.VOLUMES / volume_name


def logs() -> Path:
    """Return the folder with the logs of the running lab's components, or else of the last lab's."""
    return layout.LOGS.resolve() if running() else cache.root() / "lab" / layout.LOGS.name


def _bring_up_from_inside(extras: Sequence[str], operator: bool, sites: int) -> str:
    """Run `bringup` outside the lab's namespaces, since downloads need the host's network and resolver."""
    outside = ["nsenter", f"--target={lifetime.launcher_pid()}", "--net", "--mount"]
    program = ["env", f"--chdir={Path.cwd()}", sys.executable, "-m", "pilotage.lab.bringup"]
    done = subprocess.run(
        [*outside, *program, str(operator), str(sites), *extras], stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        raise Refusal(done.stdout.strip() or "The lab could not be brought up.")
    return done.stdout.strip()
